"""Updating a played Luanti world."""

import dataclasses
import functools
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.luanti.games import BUILT_IN
from worldbake_pipeline.export.luanti.generator import SKY
from worldbake_pipeline.export.luanti.layout import MAPCHUNK, WIDEST, Position, chunk_start
from worldbake_pipeline.export.luanti.mapblocks import SIDE
from worldbake_pipeline.export.luanti.played.deleted_blocks import DELETED, SURFACE, DeletedBlocks, split_records
from worldbake_pipeline.export.luanti.played.first_release import whole_mapchunks, with_generator
from worldbake_pipeline.export.luanti.played.merging import Survey, node_palette
from worldbake_pipeline.export.luanti.played.played_blocks import parse
from worldbake_pipeline.export.luanti.played.played_map import MAP_SETTINGS, LuantiMap, block_key
from worldbake_pipeline.export.luanti.played.played_tile import HEADROOM, PlayedMapblocks
from worldbake_pipeline.export.luanti.seam import REACH, SMOOTHING
from worldbake_pipeline.export.luanti.surface import surface_records
from worldbake_pipeline.export.luanti.terrain import MARGIN, LuantiTerrain
from worldbake_pipeline.export.luanti.tile_maker import tile_mapblocks
from worldbake_pipeline.export.luanti.world_files import FOLDER, map_settings, write_world_files
from worldbake_pipeline.export.update.host import HALO, INFLUENCE, ChunkChanges, Chunks, Host, Unreadable
from worldbake_pipeline.export.update.tiles import tiles_of
from worldbake_pipeline.grids.window import Window, enclosing
from worldbake_pipeline.store.reading.spawn import find_spawn

TALLEST_WORLD = 2048  # voxels; the first release did not record its height


class LuantiHost(Host):
    """A column is one of mapchunks, since the game generates all of a mapchunk again if it lacks any mapblock."""

    tile, saved_map = 3 * MAPCHUNK, LuantiMap
    saved: LuantiMap

    def __init__(self, export: Export, saved: LuantiMap, earlier: SidecarFields, as_exported: bool = False) -> None:
        super().__init__(export, saved, earlier)
        origin, is_first = tuple(earlier["origin"][axis] for axis in "xyz"), "base" not in earlier
        self._terrain = LuantiTerrain.of(export.world, export.window, export.settings, origin, as_exported and is_first)
        self._layout, self._had_floor = self._terrain.layout, is_first and not self._terrain.endless
        self.mapping_text, game = self._terrain.mapping.model_dump_json(), self._terrain.mapping.game
        if BUILT_IN.get(game, game) != BUILT_IN.get(earlier["game"], earlier["game"]):
            raise InputError(f"mapping: is for the game {game}, and {saved.folder} was exported for {earlier['game']}")
        window = export.window
        corners = self.place(window.x, 0, window.z), self.place(window.east - 1, 0, window.south - 1)
        if np.abs(corners).max() > WIDEST // 2 + SIDE:
            raise InputError(
                f"window: would pass the end of Luanti's map, since {saved.folder} keeps its coordinates. "
                f"Its middle is the cell x={-origin[0]}, z={origin[2]}, and the map reaches {WIDEST // 2:,} from there."
            )

    @functools.cached_property
    def _players(self) -> list[Position]:
        return self.saved.players()

    @functools.cached_property
    def _deleted(self) -> DeletedBlocks:
        return DeletedBlocks(self.saved.folder)

    @functools.cached_property
    def _survey(self) -> Survey:
        return self.saved.survey()

    def columns(self) -> list[Window]:
        return self._layout.columns()

    def influence(self, column: Window) -> int:
        near = column.grown(INFLUENCE)
        return REACH + SMOOTHING if self._terrain.endless and self._layout.parts(near) != [near] else INFLUENCE

    def place(self, x: int, y: int, z: int) -> Position:
        return self._layout.place(x, y - self._layout.floor, z)

    def key(self, x: int, z: int) -> int:
        return int(block_key(*(value // SIDE for value in self.place(x, self._layout.bottom, z))))

    def keys(self, area: Window) -> Array:
        layout = self._layout
        height = max(self.export.world.voxel_height, self.earlier.get("base", {}).get("height", TALLEST_WORLD))
        highest = max(layout.floor + height + SIDE * HEADROOM, SKY * self._terrain.endless)
        levels = (chunk_start(highest) + MAPCHUNK - layout.bottom) // SIDE
        y, z, x = np.ogrid[:levels, : area.depth // SIDE, : area.width // SIDE]
        return self.key(area.x, area.z) + block_key(x, y, -z)

    def fresh(self, columns: list[Window]) -> Chunks:
        tile = enclosing(columns)
        return tile_mapblocks(self._terrain, tile, self._terrain.box(tile.grown(MARGIN), self._terrain.base)).by_key()

    def same(self, first: bytes, second: bytes) -> bool:
        with suppress(Unreadable):
            one, other = parse(first), parse(second)
            slots = np.array([other.names.index(name) if name in other.names else -1 for name in one.names])
            pairs = (slots[one.nodes], other.nodes), (one.param1, other.param1), (one.param2, other.param2)
            return one.extras.is_empty and other.extras.is_empty and all(np.array_equal(*pair) for pair in pairs)
        return False

    def names(self, chunk: bytes) -> Array:
        block = parse(chunk)
        return np.array(block.names, object)[block.nodes.reshape(-1)]

    def occupants(self, area: Window) -> list[tuple[int, int]]:
        cells = (self._layout.cells(position, position) for position in self._players)
        return [(cell.x, cell.z) for cell in cells if cell.clipped(area) == cell]

    def requested(self) -> list[Window]:
        nodes = {(SIDE * x, 0, SIDE * z) for x, _, z in self._deleted.positions}
        areas = (self._layout.cells(node, node).snapped(SIDE).grown(INFLUENCE) for node in nodes)
        return [column for area in areas for column in self._layout.chunk_columns(area)]

    def merge(self, columns: list[Window], played: Chunks, base: Chunks, reset: bool) -> ChunkChanges:
        area = enclosing(columns).grown(HALO)
        palette = node_palette(self._terrain.mapping, self._terrain.nodes, self.export.world, self._survey)
        tile = PlayedMapblocks(self._terrain, palette, area, self.keys(area), played, base)
        floored = Window(**self.earlier["window"]) if self._had_floor else None
        return tile.merge(columns, self._players, self._deleted, floored, reset)

    def tidy(self, ours: Callable[[], set[int]]) -> ChunkChanges:
        return whole_mapchunks(self.saved, ours()) if self._had_floor else ChunkChanges()

    def write_files(self, changed: list[Window]) -> tuple[SidecarFields, list[str]]:
        export, out, terrain = (
            dataclasses.replace(self.export, origin=self._layout.origin),
            self.saved.folder,
            self._terrain,
        )
        records = split_records((out / SURFACE).read_bytes()) if (out / SURFACE).is_file() else {}
        for columns in tiles_of(self, changed if records else self.columns()):
            records |= split_records(surface_records(terrain, enclosing(columns)))
        fields = write_world_files(export, terrain, find_spawn(export.world, export.window), surface=records.values())
        for name in ("world.mt", MAP_SETTINGS):  # these are the game's by now
            (export.folder / name).unlink()
        if self._had_floor:
            export.path(MAP_SETTINGS).write_bytes(
                with_generator((out / MAP_SETTINGS).read_bytes(), map_settings(terrain))
            )
        export.path(DELETED).write_bytes(b"")
        mod = (name for name in self.earlier["files"] if name.startswith(f"{FOLDER}/"))
        return fields, [name for name in mod if not (export.folder / name).exists()]


HOST = LuantiHost
