"""Updating a played Minecraft world. Its level.dat stays the game's."""

import functools
import threading
from contextlib import suppress

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.minecraft.anvil import REGION, SIDE, ZLIB
from worldbake_pipeline.export.minecraft.entities import (
    entity_records,
    is_untouched,
    joined_records,
    read_stocked,
    write_stocked,
)
from worldbake_pipeline.export.minecraft.merging import block_palette
from worldbake_pipeline.export.minecraft.played_chunks import ChunkCodec
from worldbake_pipeline.export.minecraft.played_map import (
    MinecraftMap,
    chunk_key,
    chunk_position,
    file_name,
    read_records,
    with_records,
)
from worldbake_pipeline.export.minecraft.played_tile import PlayedChunks
from worldbake_pipeline.export.minecraft.records import record_nbt
from worldbake_pipeline.export.minecraft.strongholds import PACK_FOLDER, write_data_pack
from worldbake_pipeline.export.minecraft.terrain import MinecraftTerrain, Surroundings
from worldbake_pipeline.export.update.host import HALO, ChunkChanges, Chunks, Host, Unreadable
from worldbake_pipeline.export.update.journal import content_of
from worldbake_pipeline.export.update.palette import StatePalette
from worldbake_pipeline.export.update.report import Position
from worldbake_pipeline.export.update.tiles import keys_of
from worldbake_pipeline.grids.window import Window, enclosing

COLUMN = 64  # it divides a region, so a kill never leaves a column half-written


class MinecraftHost(Host):
    tile, saved_map = 3 * COLUMN, MinecraftMap
    saved: MinecraftMap

    def __init__(self, export: Export, saved: MinecraftMap, earlier: SidecarFields, as_exported: bool = False) -> None:
        super().__init__(export, saved, earlier)
        world, settings = export.world, export.settings
        if "surroundings" in earlier:
            surroundings = Surroundings(**earlier["surroundings"])
        else:  # the first release's
            layers = saved.flat_layers()
            surroundings = Surroundings(not layers, world.sea_level - layers[-1] if len(layers) > 1 else None)
        self._terrain = MinecraftTerrain(world, export.window, settings, earlier["origin"]["y"], surroundings)
        self.mapping_text = self._terrain.mapping.model_dump_json()
        # By key, the merged chunks that were new to the base, and those that the game has made or has saved since.
        self._added, self._visited = set[int](), set[int]()
        self._palettes: dict[int, StatePalette] = {}  # by thread

    @functools.cached_property
    def _players(self) -> list[Position]:
        return self.saved.players()

    def columns(self) -> list[Window]:
        parts = self._terrain.parts(self.export.window)
        return sorted({square.snapped(COLUMN) for part in parts for square in part.tiles(COLUMN)})

    def place(self, x: int, y: int, z: int) -> Position:
        return x, y, z

    def key(self, x: int, z: int) -> int:
        return chunk_key(x // SIDE, z // SIDE)

    def keys(self, area: Window) -> Array:
        z, x = np.ogrid[area.z : area.south : SIDE, area.x : area.east : SIDE]
        return np.asarray(self.key(x, z))[None]  # type: ignore[arg-type]

    def fresh(self, columns: list[Window]) -> Chunks:
        return {chunk_key(*place): bytes([ZLIB]) + data for place, data in self._terrain.chunks(enclosing(columns))}

    def same(self, first: bytes, second: bytes) -> bool:
        """Renumbered blocks put a section's palette in another order, and change nothing."""
        with suppress(Unreadable):
            if record_nbt(first) == record_nbt(second):
                return True
            one, other = map(ChunkCodec(self._comparing_palette()).decode, (first, second))
            rest = [chunk.root | {"sections": None} for chunk in (one, other)]
            return rest[0] == rest[1] and one.biomes == other.biomes and np.array_equal(one.blocks, other.blocks)
        return False

    def _comparing_palette(self) -> StatePalette:
        if (thread := threading.get_ident()) not in self._palettes:
            self._palettes[thread] = block_palette(self._terrain.states, self.export.world)
        return self._palettes[thread]

    def names(self, chunk: bytes) -> Array:
        palette = block_palette(self._terrain.states, self.export.world)
        ids = np.array(ChunkCodec(palette).decode(chunk).blocks, np.intp).reshape(-1)
        return np.array([state.partition("[")[0] for state in palette.states], object)[ids]

    def _entities(self, area: Window) -> Chunks:
        """The records that the game has saved. Our own creatures are not in it yet, and move with the land."""
        records = read_records(self.saved.dimension / "entities", self.keys(area).reshape(-1).tolist())
        return {key: record for key, record in records.items() if not is_untouched(record)}

    def occupants(self, area: Window) -> list[tuple[int, int]]:
        players = [(x, z) for x, _, z in self._players if area.x <= x < area.east and area.z <= z < area.south]
        return players + [(SIDE * x, SIDE * z) for x, z in map(chunk_position, self._entities(area))]

    def merge(self, columns: list[Window], played: Chunks, base: Chunks, reset: bool) -> ChunkChanges:
        area, palette = enclosing(columns).grown(HALO), block_palette(self._terrain.states, self.export.world)
        tile = PlayedChunks(self._terrain, palette, area, (played, base, self.fresh([area]), self._entities(area)))
        for key in keys_of(self, columns):
            if key not in base and not (key in played and self._terrain.surroundings.endless):
                self._added.add(key)
            elif played.get(key) != base.get(key):
                self._visited.add(key)
        return tile.merge(columns, self._players, reset)

    def _restock(self, columns: list[Window], stocked: set[int]) -> None:
        """Give the columns of one region the creatures of the new land, and update `stocked`.

        A chunk whose creatures the game has seen keeps what it has, even if that is nothing.
        """
        terrain, keys, folder = self._terrain, keys_of(self, columns), self.saved.dimension / "entities"
        fresh = entity_records(terrain.creatures(enclosing(columns)), terrain.y_offset, terrain.seed)
        saved, rows = read_records(folder, keys), dict[int, bytes | None]()
        for key in keys:
            old, new = saved.get(key), fresh.get(key)
            if old and is_untouched(old):
                rows |= {} if new and record_nbt(old) == record_nbt(new) else {key: new}
            elif new and key not in stocked and key not in self._visited and (old is None or key in self._added):
                rows[key] = new if old is None else joined_records(old, new)
        if rows:
            path = folder / file_name(keys[0])
            merged = with_records(content_of(path) or b"", rows.items())
            self.export.path(path.relative_to(self.saved.folder).as_posix()).write_bytes(merged)
            stocked -= rows.keys()
            stocked |= {key for key, record in rows.items() if record}

    def write_files(self, changed: list[Window]) -> tuple[SidecarFields, list[str]]:
        terrain, stocked, regions = self._terrain, read_stocked(self.saved.folder), dict[Window, list[Window]]()
        for column in changed:
            regions.setdefault(column.snapped(REGION), []).append(column)
        for columns in regions.values():
            self._restock(columns, stocked)
        write_stocked(self.export, stocked)
        seed = terrain.seed if (saved := self.saved.seed()) is None else saved
        write_data_pack(self.export, terrain.portal_rooms, seed, not terrain.surroundings.endless)
        earlier_pack = [name for name in self.earlier["files"] if name.startswith(PACK_FOLDER)]
        obsolete = [name for name in earlier_pack if not (self.export.folder / name).exists()]
        return {"surroundings": terrain.surroundings._asdict()}, obsolete


HOST = MinecraftHost
