"""Merge some columns of a played map: from mapblocks to boxes, through the rule, and back."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xxhash

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.luanti.contents import metadata_by_mapblock
from worldbake_pipeline.export.luanti.generator import SKY
from worldbake_pipeline.export.luanti.layout import CHUNK_SIZE, WATER_LEVEL, Position, chunk_start
from worldbake_pipeline.export.luanti.light import SUN
from worldbake_pipeline.export.luanti.mapblocks import SIDE
from worldbake_pipeline.export.luanti.played.deleted_blocks import DeletedBlocks
from worldbake_pipeline.export.luanti.played.finishing import finish_merge
from worldbake_pipeline.export.luanti.played.merging import node_state, node_states, split_states
from worldbake_pipeline.export.luanti.played.played_blocks import (
    HEAD,
    IGNORE,
    NOT_GENERATED,
    Extras,
    Mapblock,
    cell_of,
    inflate,
    parse_inflated,
    serialise,
    with_head,
    without_replaced,
)
from worldbake_pipeline.export.luanti.played.played_map import block_position
from worldbake_pipeline.export.luanti.terrain import LuantiTerrain
from worldbake_pipeline.export.update.base import damaged_base
from worldbake_pipeline.export.update.changes import look_up
from worldbake_pipeline.export.update.host import ChunkChanges, Chunks, Unreadable
from worldbake_pipeline.export.update.palette import AIR, BARRIER, FLOW, SOURCE, UNKNOWN, StatePalette
from worldbake_pipeline.export.update.report import Skipped
from worldbake_pipeline.export.update.rule import Merged, merge
from worldbake_pipeline.grids.window import Window

_ZEROS = np.zeros((SIDE,) * 3, np.uint8)
SKY_BLOCK = serialise(Mapblock(["air"], _ZEROS, _ZEROS + SUN, _ZEROS, Extras()))
# How the common mob mods save a creature that belongs to somebody.
OWNED = re.compile(rb'tamed"?\]?\s*=\s*true|(owner|nametag)"?\]?\s*=\s*"[^"]')
HEADROOM = 2  # mapblocks over the land, for a slope and for light

Place = tuple[int, int, int]  # a mapblock's index in a tile's keys


class Decoded(NamedTuple):
    ids: Array
    light: Array
    extras: Extras
    is_air: bool
    is_whole: bool  # or some of its nodes were never generated


def _cells(place: Place) -> tuple[slice, ...]:
    return tuple(slice(SIDE * index, SIDE * index + SIDE) for index in place)


def _places(keys: Array) -> Iterator[tuple[Place, int]]:
    levels, rows, columns = map(range, keys.shape)
    return zip(itertools.product(levels, rows, columns), keys.reshape(-1).tolist(), strict=True)


class PlayedMapblocks:
    """`keys` is [y, z, x] over `area`, from the layout's bottom. Not thread-safe."""

    def __init__(
        self, terrain: LuantiTerrain, palette: StatePalette, area: Window, keys: Array, played: Chunks, base: Chunks
    ) -> None:
        self._terrain, self._palette, self._area, self._keys = terrain, palette, area, keys
        self._played, self._base, self._bottom = played, base, terrain.layout.bottom
        self._decoded, self._unreadable = dict[bytes, Decoded](), dict[int, str]()
        self._bodies: dict[int, Decoded] = {}
        self._encoded: dict[tuple[bytes, bytes, Extras], bytes] = {}
        self._base_blocks, self._played_blocks = self._blocks(base), self._blocks(played)

    def _ids(self, block: Mapblock) -> Array:
        used, slots = np.arange(len(block.names), dtype=np.int32) * 256, block.nodes
        if block.param2.any():
            used, slots = np.unique(block.nodes.astype(np.int32) * 256 + block.param2, return_inverse=True)
        states = ((block.names[value // 256], value % 256) for value in map(int, used))
        table = self._palette.ids("" if name == IGNORE else node_state(name, param2) for name, param2 in states)
        return look_up(table, slots.reshape(block.nodes.shape))

    def _decode(self, data: bytes) -> Decoded:
        if (known := self._decoded.get(data)) is None:
            # Many mapblocks that the game has saved differ only in their timestamps.
            raw = inflate(data)
            if (like := self._bodies.get(body := xxhash.xxh3_128_intdigest(raw[HEAD.size :]))) is None:
                ids = self._ids(block := parse_inflated(raw))
                like = Decoded(ids, block.param1, block.extras, block.names == ["air"], bool(ids.all()))
                self._bodies[body] = like
            known = self._decoded[data] = like._replace(extras=with_head(like.extras, raw))
        return known

    def _blocks(self, chunks: Chunks) -> dict[Place, Decoded]:
        """The generated mapblocks that can be read."""
        found = {}
        for place, key in _places(self._keys):
            try:
                if key in chunks and not (block := self._decode(chunks[key])).extras.flags & NOT_GENERATED:
                    found[place] = block
                elif key in chunks and not block.extras.is_empty:
                    raise Unreadable("it holds metadata or objects, but was never generated")
            except Unreadable as error:
                if chunks is self._base:
                    raise damaged_base(error) from None
                self._unreadable[key] = str(error)
        return found

    def _new_land(self, columns: list[Window], levels: int) -> tuple[Array, Array, dict[Window, int]]:
        """The ids and light of at least `levels` of mapblocks, and how many of them an export writes in each column."""
        terrain, area, air = self._terrain, self._area, self._palette.air
        box = terrain.box(area)
        heights = terrain.chunk_tops(box, area, columns)
        heights = [max(top, chunk_start(SKY)) if terrain.endless else top for top in heights]
        tops = {column: (top - box.y) // SIDE for column, top in zip(columns, heights, strict=True)}
        filled = int(np.flatnonzero(box.nodes.reshape(len(box.nodes), -1).any(axis=1))[-1]) // SIDE + 1
        tall = SIDE * min(max(levels, filled) + HEADROOM, len(self._keys))
        new, light = np.full((tall, *area.shape), air, np.uint16), np.full((tall, *area.shape), SUN, np.uint8)
        new[: len(box.nodes)] = node_states(self._palette, terrain.names, box.wide_nodes()[:tall], box.param2[:tall])
        light[: len(box.nodes)] = box.param1[:tall]
        for column in terrain.layout.chunk_columns(area):
            cells = column.clipped(area).within(area)
            if not terrain.layout.is_written(column):
                new[:, *cells] = UNKNOWN
            elif column in tops:
                new[SIDE * tops[column] :, *cells] = air  # the wall ends with its column
        return new, light, tops

    def _games_columns(self) -> list[Window]:
        """In an endless world, those that the game has generated. Nothing tells its land from a player's stone."""
        unreadable = np.argwhere(np.isin(self._keys, list(self._unreadable))).tolist()

        def columns(places: list[Place]) -> set[Window]:
            stacks = {(z, x) for _, z, x in places}
            cells = (Window(self._area.x + SIDE * x, self._area.z + SIDE * z, SIDE, SIDE) for z, x in stacks)
            return set(map(self._terrain.layout.snapped, cells))

        theirs = columns([*self._played_blocks, *((y, z, x) for y, z, x in unreadable)]) - columns(
            list(self._base_blocks)
        )
        return sorted(theirs) if self._terrain.endless else []

    def _anchors(self, players: list[Position], shape: tuple[int, ...]) -> Array:
        """Two bool boxes, as one: what is somebody's, and every creature."""
        marks, layout = np.zeros((2, *shape), np.bool_), self._terrain.layout
        things: list[tuple[tuple[int, ...], bool]] = [(position, True) for position in players]
        for place, block in self._played_blocks.items():
            things += [(position, bool(OWNED.search(data))) for position, data in block.extras.objects]
            for metadata in block.extras.metadata if SIDE * place[0] < shape[0] else ():
                marks[0][_cells(place)][cell_of(metadata.place)] |= not metadata.is_as_stocked
        for (x, y, z), is_owned in things:
            cell = y - self._bottom, layout.origin[2] - z - self._area.z, x - layout.origin[0] - self._area.x
            if all(0 <= index < side for index, side in zip(cell, shape, strict=True)):
                marks[int(not is_owned)][cell] = True
        return marks

    def _boxes(self, new: Array, light: Array, settled: Array, deleted: DeletedBlocks) -> tuple[Array, Array, Array]:
        """The base and the played box, and where the game has nothing. The game's light goes into `light`."""
        palette, air = self._palette, self._palette.air
        base, played, vacant = np.zeros_like(new), np.zeros_like(new), np.zeros(new.shape, np.bool_)
        is_wet = (palette.kinds == SOURCE) | (palette.kinds == FLOW)
        under_sea = self._bottom + np.arange(len(new))[:, None, None] <= WATER_LEVEL
        for place, key in _places(self._keys[: len(new) // SIDE]):
            cells, block, ours = _cells(place), self._played_blocks.get(place), self._base_blocks.get(place)
            if ours:
                base[cells] = ours.ids
            if block:
                played[cells], light[cells] = block.ids, block.light
            if deleted.positions and (position := block_position(key)) in deleted.positions:
                deleted.refill(position, palette, base[cells])
            if settled[cells[1].start, cells[2].start]:
                if not block:
                    played[cells], light[cells] = air, SUN
            elif not (ours and block and block.is_whole):
                # Where we never wrote, the game has made only sea and sky. Where it has nothing, nothing was played.
                now, empty = played[cells], played[cells] == UNKNOWN
                generated = np.where(under_sea[cells[0]] & is_wet[now], now, air)
                unwritten = np.where(empty & (new[cells] != UNKNOWN), new[cells], generated)
                np.copyto(base[cells], unwritten, where=base[cells] == UNKNOWN)
                if key not in self._unreadable:
                    vacant[cells] = empty
                    np.copyto(now, base[cells], where=empty)
        return base, played, vacant

    def _drop_floor(self, window: Window, base: Array, played: Array, new: Array, vacant: Array) -> None:
        """In place: there was only air around that window, and the void and wall under it count as nothing at all."""
        outside = np.ones(self._area.shape, np.bool_)
        outside[window.clipped(self._area).within(self._area)] = False
        base[outside & ~vacant] = self._palette.air
        under = np.s_[: self._terrain.layout.floor - self._bottom]
        void = look_up(np.isin(self._palette.kinds, (AIR, BARRIER)), played[under]) & (new[under] != UNKNOWN)
        base[under][void] = played[under][void] = new[under][void]
        vacant[under] |= void

    def merge(
        self,
        columns: list[Window],
        players: list[Position],
        deleted: DeletedBlocks,
        floored: Window | None,
        reset: bool,
    ) -> ChunkChanges:
        """`floored` is the window of a walled world of the first release, which had a floor and no sea around it."""
        area, layout, changes = self._area, self._terrain.layout, ChunkChanges()
        levels = max((y + 1 for (y, _, _), block in self._base_blocks.items() if not block.is_air), default=0)
        new, light, tops = self._new_land(columns, levels)
        theirs, settled = self._games_columns(), np.zeros(area.shape, np.bool_)
        for column in theirs:
            settled[column.clipped(area).within(area)] = True
        base, played, vacant = self._boxes(new, light, settled, deleted)
        if floored:
            self._drop_floor(floored, base, played, new, vacant)
        anchors, creatures = self._anchors(players, new.shape)
        result = merge(base, played, new, self._palette, anchors, reset, creatures, settled if theirs else None)
        light = finish_merge(self._terrain, self._palette, result, played, new, light, vacant)
        self._new, self._stocked = new, metadata_by_mapblock(self._terrain, area)
        self._states = split_states(self._palette, np.arange(len(self._palette.states)))
        for column in columns:
            if column in theirs:
                changes.findings.left_to_game += sum(part.width * part.depth for part in layout.parts(column))
            else:
                self._write_column(column, tops[column], result, light, changes)
                changes.findings.count(result, area, column, self._bottom, self._place)
            lit = np.s_[:, *column.grown(SIDE).within(area)]  # what changes here later alters the column's light
            if column in theirs or ((result.base[lit] != new[lit]) & (new[lit] != UNKNOWN)).any():
                changes.unfinished.add(column)
        return changes

    def _place(self, x: int, y: int, z: int) -> Position:
        return self._terrain.layout.place(x, y - self._terrain.layout.floor, z)

    def _encode(self, ids: Array, light: Array, extras: Extras) -> bytes:
        if (key := (ids.tobytes(), light.tobytes(), extras)) not in self._encoded:
            names, nodes, param2 = self._states
            self._encoded[key] = serialise(Mapblock(names, nodes[ids], light, param2[ids], extras))
        return self._encoded[key]

    def _with_new_stock(self, place: Place, key: int, ids: Array, extras: Extras) -> Extras:
        """Fill the chests that arrive with this update. One that we wrote before stays empty if it is restored."""
        arrives, taken = ids == self._new[_cells(place)], {one.place for one in extras.metadata}
        for earlier in filter(None, (self._played_blocks.get(place), self._base_blocks.get(place))):
            arrives &= ids != earlier.ids
        added = (one for one in self._stocked[key] if arrives[cell_of(one.place)] and one.place not in taken)
        return extras._replace(metadata=(*extras.metadata, *added))

    def _write_block(self, place: Place, key: int, result: Merged, light: Array, changes: ChunkChanges) -> None:
        ids, land, light = (box[_cells(place)] for box in (result.merged, result.base, light))
        block, ours, data = self._played_blocks.get(place), self._base_blocks.get(place), self._played.get(key)
        extras = without_replaced(block.extras, ids != block.ids) if block else Extras()
        if key in self._stocked:
            extras = self._with_new_stock(place, key, ids, extras)
        if not (block and np.array_equal(ids, block.ids) and np.array_equal(light, block.light)):
            data = changes.map[key] = self._encode(ids, light, extras)
        if key in changes.map or not (ours and np.array_equal(land, ours.ids)):
            # Equal bytes tell the next update that there is nothing to merge.
            is_plain = extras.is_empty and np.array_equal(land, ids)
            changes.base[key] = data if is_plain else self._encode(land, _ZEROS, Extras())

    def _write_column(self, column: Window, top: int, result: Merged, light: Array, changes: ChunkChanges) -> None:
        """Whole mapchunks are written, up to the highest that we write, wrote or find a build in."""
        rows, across = column.reduced(SIDE).within(self._area.reduced(SIDE))
        filled = (result.merged[:, *column.within(self._area)] != self._palette.air).any(axis=(1, 2))
        wrote = (y for y, z, x in self._base_blocks if rows.start <= z < rows.stop and across.start <= x < across.stop)
        highest = max(top - 1, int(np.flatnonzero(filled).max(initial=0)) // SIDE, *wrote)
        for (y, z, x), key in _places(self._keys[: highest - highest % CHUNK_SIZE + CHUNK_SIZE, rows, across]):
            place = y, rows.start + z, across.start + x
            if reason := self._unreadable.get(key):
                west, bottom, south = (SIDE * value for value in block_position(key))
                changes.findings.unreadable.append(Skipped(at=(west, bottom, south), reason=reason))
                changes.unfinished.add(column)
            elif SIDE * y < len(light):
                self._write_block(place, key, result, light, changes)
            elif place not in self._played_blocks:
                changes.map[key] = changes.base[key] = SKY_BLOCK
