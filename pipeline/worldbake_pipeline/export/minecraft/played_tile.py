"""Merge some columns of a played world: from chunks to boxes, through the rule, and back."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.nbt import Fields
from worldbake_pipeline.export.minecraft.anvil import BOTTOM, SECTIONS, SIDE
from worldbake_pipeline.export.minecraft.block_entities import emptied, has_same_contents
from worldbake_pipeline.export.minecraft.played_chunks import Chunk, ChunkCodec, read_entities
from worldbake_pipeline.export.minecraft.played_map import chunk_key, chunk_position
from worldbake_pipeline.export.minecraft.terrain import MinecraftTerrain
from worldbake_pipeline.export.update.base import damaged_base
from worldbake_pipeline.export.update.host import ChunkChanges, Chunks, Unreadable
from worldbake_pipeline.export.update.palette import StatePalette
from worldbake_pipeline.export.update.report import Position, Skipped
from worldbake_pipeline.export.update.rule import Merged, merge
from worldbake_pipeline.grids.window import Window


def _key(square: Window) -> int:
    return chunk_key(square.x // SIDE, square.z // SIDE)


class PlayedChunks:
    """The records of an area: as played, as last written, as an export would write them, and their entities'."""

    def __init__(
        self,
        terrain: MinecraftTerrain,
        palette: StatePalette,
        area: Window,
        records: tuple[Chunks, Chunks, Chunks, Chunks],
    ) -> None:
        self._terrain, self._palette, self._area, self._codec = terrain, palette, area, ChunkCodec(palette)
        self._played_records, self._base_records, self._new_records, entities = records
        self._new = {key: self._codec.decode(record) for key, record in self._new_records.items()}
        self._played, self._unreadable = dict[int, Chunk](), dict[int, str]()
        self._things: list[tuple[Position, bool]] = []  # and whether each is somebody's
        keys = list(map(_key, area.tiles(SIDE)))
        try:
            self._base = {key: self._decode(key, self._base_records[key]) for key in keys if key in self._base_records}
        except Unreadable as error:
            raise damaged_base(error) from None
        for key in keys:
            try:
                self._things += read_entities(entities[key]) if key in entities else []
                if (record := self._played_records.get(key)) is None:
                    continue
                chunk = self._base[key] if record == self._base_records.get(key) else self._decode(key, record)
                if chunk.is_full:
                    self._played[key] = chunk
                    self._things += [(at, True) for at in chunk.block_entities if not self._is_as_written(key, at)]
            except Unreadable as error:
                self._unreadable[key] = str(error)

    def _decode(self, key: int, record: bytes) -> Chunk:
        return (
            self._new[key] if record == self._new_records.get(key) else self._codec.decode(record, chunk_position(key))
        )

    def _is_as_written(self, key: int, position: Position) -> bool:
        """Whether a block entity is one of ours that no player has used."""
        ours = self._base[key].block_entities.get(position) if key in self._base else None
        return ours is not None and has_same_contents(ours, self._played[key].block_entities[position])

    def _merged_entities(self, key: int, sections: dict[int, Array]) -> dict[Position, Fields]:
        """Ours come and go with their blocks. A chest that we wrote before stays empty if it is restored."""
        played, new = self._played[key], self._new[key]
        before = self._base[key].block_entities if key in self._base else {}
        entities = {
            at: entity
            for at, entity in played.block_entities.items()
            if played.block_at(at, sections) == played.block_at(at) or not self._is_as_written(key, at)
        }
        for at, entity in new.block_entities.items():
            if at not in entities and played.block_at(at) != played.block_at(at, sections) == new.block_at(at):
                is_restored = at in before and self._base[key].block_at(at) == new.block_at(at)
                entities[at] = emptied(entity) if is_restored else entity
        return entities

    def _is_games(self, key: int) -> bool:
        """Whether the game's usual generator made a chunk. Nothing tells its land from a player's stone."""
        exists = key in self._played or key in self._unreadable
        return self._terrain.surroundings.endless and exists and key not in self._base

    def _boxes(self) -> tuple[Array, Array, Array, Array]:
        """The base, the played and the new box, up to a section over the land; and where the game's own land is."""
        chunks, sky = [*self._base.values(), *self._new.values()], self._codec.sky
        top = max((level for chunk in chunks for level, ids in enumerate(chunk.blocks) if ids is not sky), default=0)
        levels, settled = min(top + 2, SECTIONS), np.zeros(self._area.shape, np.bool_)
        base, played, new = np.zeros((3, SIDE * levels, *self._area.shape), np.uint16)
        flat = np.full((len(base), 1, 1), self._palette.air, np.uint16)
        beyond = self._palette.ids(self._terrain.states.names)[self._terrain.beyond[: len(flat)]]
        flat[: len(beyond), 0, 0] = beyond
        for square in self._area.tiles(SIDE):
            key, cells = _key(square), (slice(None), *square.within(self._area))
            for box, found in ((base, self._base), (played, self._played), (new, self._new)):
                if key in found:
                    box[cells] = np.concatenate(found[key].blocks[:levels])
            if self._is_games(key):
                settled[cells[1:]] = True
                continue
            if key not in self._base:
                base[cells] = new[cells] if key in self._new and key not in self._played else flat
            if key not in self._played and key not in self._unreadable:
                played[cells] = base[cells]
        return base, played, new, settled

    def _sections(self, box: Array, square: Window, chunk: Chunk) -> dict[int, Array]:
        """The sections of a box that differ from a chunk's."""
        stack = box[:, *square.within(self._area)].reshape(-1, SIDE, SIDE, SIDE)
        return {level: ids for level, ids in enumerate(stack) if not np.array_equal(ids, chunk.blocks[level])}

    def _write(self, square: Window, result: Merged, changes: ChunkChanges) -> bool:
        """Returns whether all of the new land is in the base."""
        key, codec = _key(square), self._codec
        new, base, played = self._new[key], self._base.get(key), self._played.get(key)
        yielded = self._sections(result.base, square, new)
        new_biomes = new.biomes if not base or base.biomes != new.biomes else None
        if not base or new_biomes or self._sections(result.base, square, base):
            entities = {
                at: one for at, one in new.block_entities.items() if new.block_at(at, yielded) == new.block_at(at)
            }
            for at, entity in base.block_entities.items() if base else ():  # those that stay with the old land
                if base and base.block_at(at) == new.block_at(at, yielded):
                    entities.setdefault(at, entity)
            changes.base[key] = (
                codec.encode(new.with_entities(entities), yielded) if yielded else self._new_records[key]
            )
        if not played or played is base:  # nothing of the game's is in it
            if not played or key in changes.base:
                changes.map[key] = changes.base.get(key) or self._base_records[key]
        elif (sections := self._sections(result.merged, square, played)) or new_biomes:
            changes.map[key] = codec.encode(
                played.with_entities(self._merged_entities(key, sections)), sections, new_biomes
            )
        return not yielded

    def merge(self, columns: list[Window], players: list[Position], reset: bool) -> ChunkChanges:
        area, changes = self._area, ChunkChanges()
        base, played, new, settled = self._boxes()
        anchors, creatures = np.zeros((2, *base.shape), np.bool_)
        for (x, y, z), is_owned in [*self._things, *((position, True) for position in players)]:
            if 0 <= y - BOTTOM < len(base) and area.x <= x < area.east and area.z <= z < area.south:
                (anchors if is_owned else creatures)[y - BOTTOM, z - area.z, x - area.x] = True
        result = merge(base, played, new, self._palette, anchors, reset, creatures, settled if settled.any() else None)
        for column in columns:
            for square in (square for square in column.tiles(SIDE) if _key(square) in self._new):
                if reason := self._unreadable.get(_key(square)):
                    changes.findings.unreadable.append(Skipped(at=(square.x, BOTTOM, square.z), reason=reason))
                elif self._is_games(_key(square)):
                    changes.findings.left_to_game += SIDE**2
                    result.built[:, *square.within(area)] = result.conflicts[:, *square.within(area)] = False
                elif self._write(square, result, changes):
                    continue
                changes.unfinished.add(column)
            changes.findings.count(result, area, column, BOTTOM, lambda x, y, z: (x, y, z))
        return changes
