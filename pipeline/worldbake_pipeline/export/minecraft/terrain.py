"""A revision as Minecraft's chunks."""

import functools
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from nbtlib import Compound

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.export.common.biomes import BIOME_CELLS, HostBiomes
from worldbake_pipeline.export.common.deepslate import PATTERN, apply_deepslate, deepslate_height, deepslate_pattern
from worldbake_pipeline.export.common.mappings import built_in_mapping, merge_mapping, user_documents
from worldbake_pipeline.export.common.skirt import SHALLOWS, Skirt
from worldbake_pipeline.export.common.voxels import HOST_STATES, HostVoxels
from worldbake_pipeline.export.minecraft import anvil
from worldbake_pipeline.export.minecraft.anvil import BOTTOM, SIDE, TOP
from worldbake_pipeline.export.minecraft.block_entities import BlockEntities
from worldbake_pipeline.export.minecraft.creatures import Creature, first_herds, residents
from worldbake_pipeline.export.minecraft.leaves import LOG, mark_leaves
from worldbake_pipeline.export.minecraft.level import flat_overworld, level_file
from worldbake_pipeline.export.minecraft.states import MinecraftMapping, States, with_namespace
from worldbake_pipeline.export.minecraft.strongholds import PortalRoom, portal_rooms, structure_tags
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.exports import ExportOptions
from worldbake_pipeline.store.reading.world import World, regions_of
from worldbake_pipeline.terrain.hydrology.water_kinds import SEA

SEA_LEVEL = 62
HEIGHT = TOP + 1 - BOTTOM
TILE = 256  # a world's regions are multiples of this, so a tile is all baked or not at all
MARGIN = 8  # a leaf's log may be 6 blocks away, and a box is read in words of 8
VOID = "minecraft:the_void"


@kernel
def _mark_falls(box: Array, first_flowing: int, falling: Array) -> None:
    """In place, give flowing fluid that lies under the same fluid its falling state, from `States.falling`."""
    for y in range(len(box) - 1):
        level, above = box[y].reshape(-1), box[y + 1].reshape(-1)
        for start in range(0, len(level), TILE):
            row, highest = level[start : start + TILE], np.uint8(0)
            for x in range(len(row)):
                highest = max(highest, row[x])
            for x in range(len(row) if highest >= first_flowing else 0):
                if row[x] >= first_flowing and falling[row[x]] == falling[above[start + x]]:
                    row[x] = falling[row[x]]


def _ceiling(world: World, voxels: HostVoxels, window: Window) -> int:
    return max(map(voxels.ceiling, regions_of(world).coverage.parts(window)))


def _y_offset(world: World, voxels: HostVoxels, window: Window) -> int:
    """The offset added to y. It puts the sea at Minecraft's level, or lower if the world would not fit.

    So that no window moves the land, all of the world counts, baked or not, unless that can never fit.
    """
    y_offset = max(SEA_LEVEL - world.sea_level, BOTTOM)
    if y_offset + world.voxel_height <= TOP + 1:
        return y_offset
    if not world.complete and world.voxel_height <= HEIGHT:
        return TOP + 1 - world.voxel_height
    if (ceiling := _ceiling(world, voxels, world.manifest.window)) > HEIGHT:
        ceiling = _ceiling(world, voxels, window)
    if ceiling > HEIGHT:
        raise InputError(
            f"{world.path}: too tall for Minecraft: its blocks reach above y={ceiling - 33}, "
            f"and Minecraft holds {HEIGHT}. Bake it with voxels.height={HEIGHT}, or export a lower window."
        )
    return min(y_offset, TOP + 1 - ceiling)


def _ocean_floor(world: World, window: Window) -> int | None:
    """If sea surrounds the window, the y of its usual bed there."""
    x, z, width, depth = window
    edges = ((x, z, width, 1), (x, z + depth - 1, width, 1), (x, z, 1, depth), (x + width - 1, z, 1, depth))
    if not all(world.is_baked(*edge) and (world.read("water_kind", *edge) == SEA).all() for edge in edges):
        return None
    bed = np.median(np.concatenate([world.read("height", *edge).reshape(-1) for edge in edges]))
    return int(np.clip(world.sea_level + round((bed - world.datum) / world.block_height), 1, world.sea_level - 1))


class Surroundings(NamedTuple):
    """What the game generates beyond the export. level.dat fixes it, so an update keeps the first export's."""

    endless: bool  # its usual land
    sea_bed: int | None  # or else a flat ocean whose bed has this y in the world, or the first release's void

    @classmethod
    def of(
        cls, world: World, window: Window, endless: bool, first_release: bool = False, y_offset: int | None = None
    ) -> Self:
        """Only the game's usual generator reports the right sea level, on which its fish and its snow depend.

        Since 1.21.3 the flat one reports -63. Noise settings of our own would stop the world from opening whenever the
        game changes their format. The flat ocean is kept where the game's sea would flood ours, and where the world
        will grow, since an update cannot replace the game's land.
        """
        bed = _ocean_floor(world, window)
        if first_release:
            return cls(endless, bed)
        is_level = y_offset is None or y_offset + world.sea_level == SEA_LEVEL
        return cls(endless or (is_level and world.complete), bed or max(world.sea_level - SHALLOWS, 1))


class MinecraftTerrain:
    """The baked part of a window. Threads may share it. An update passes the earlier export's last two arguments."""

    def __init__(
        self,
        world: World,
        window: Window,
        settings: ExportOptions,
        y_offset: int | None = None,
        surroundings: Surroundings | None = None,
    ) -> None:
        own = user_documents(settings.mapping)
        self.mapping = merge_mapping(MinecraftMapping, built_in_mapping("minecraft"), own)
        self._world, self._window, self._coverage = world, window, regions_of(world).coverage
        self.seed = int(world.recipe.get("seed", 0))
        self.states = States(self.mapping, world)
        self._voxels = HostVoxels(world, "minecraft", self.states.translate, self.states.variants)
        self._biomes = HostBiomes(world, self.mapping.biomes, own)
        self.y_offset = _y_offset(world, self._voxels, window) if y_offset is None else y_offset
        self._floor = self.y_offset - BOTTOM  # rows of a box under the world's y = 0
        if self._floor + world.voxel_height > HEIGHT < self._floor + _ceiling(world, self._voxels, window):
            raise InputError(
                f"{world.path}: too tall for that Minecraft world, whose land cannot be moved down: its blocks would "
                f"pass y={TOP}. Bake it with voxels.height={(HEIGHT - self._floor) // 32 * 32}, or export a new world."
            )
        self._block_entities = BlockEntities(world, self.mapping, self.states, self.y_offset)
        self._rock = deepslate_pattern(world, self._floor, self.states.of)
        self.surroundings = surroundings or Surroundings.of(
            world, window, bool(settings.endless), y_offset=self.y_offset
        )
        self._endless, bed = self.surroundings
        rock = [("bedrock", 1), ("deepslate", self._floor)]
        ocean = [*rock, ("stone", bed - 1), ("sand", 1), ("sea", world.sea_level - bed)] if bed else []
        self._layers = [(block, height) for block, height in ocean if height] or [("air", self._floor + 1)]
        # The states of a flat column beyond the export, from the host's floor.
        self.beyond = np.array([self.states.of(block) for block, height in self._layers for _ in range(height)])
        self._biome_beyond = with_namespace(self.mapping.biomes["sea"]) if bed else VOID

    def level_file(self, spawn: tuple[int, int, int]) -> bytes:
        world, layers = self._world, [(self.states.blocks[block], height) for block, height in self._layers]
        overworld = None if self._endless else flat_overworld(layers, self._biome_beyond)
        return level_file(world.path.name, self.seed, spawn, overworld)

    def parts(self, area: Window) -> list[Window]:
        """The land in an area, region by region."""
        return self._coverage.parts(area.clipped(self._window))

    def creatures(self, area: Window) -> Iterator[Creature]:
        for part in self.parts(area):
            yield from first_herds(self._world, part, self.mapping, self._biomes)
            yield from residents(self._world, part, self.mapping)

    @functools.cached_property
    def portal_rooms(self) -> list[PortalRoom]:
        return portal_rooms(self._world, self.parts(self._window), self.y_offset)

    def _add_rock(self, part: Window, box: Array) -> None:
        """Extend deepslate from our floor down to the host's, in a box over `part`, and move the bedrock there."""
        for piece in part.tiles(PATTERN):
            box[: self._floor, *piece.within(part)] = self._rock[:, *piece.within(piece.snapped(PATTERN))]
        ours = box[self._floor]
        ours[ours == self.states.of("bedrock")] = self.states.of("deepslate")
        box[0] = self.states.of("bedrock")

    def _box(self, area: Window, land: Window) -> tuple[Array, Array]:
        """The box of an area around the `land` of one tile, in whole sections from the host's floor.

        With it come the y, z, x and number of each state that does not fit a byte or has an entity, from the lowest.
        """
        world, states, floor, beyond = self._world, self.states, self._floor, self.beyond
        inside = area.clipped(self._window)
        parts = [inside] if self._coverage.covers(inside) else self.parts(area)
        skirt = Skirt(world, land, area) if self._endless and parts != [area] else None
        tall = max(floor + max(*map(self._voxels.ceiling, parts), skirt.ceiling if skirt else 0), len(beyond))
        box = np.empty((tall + -tall % SIDE, *area.shape), np.uint8)
        if skirt:
            skirt.fill(box[floor:], states.of)
        elif parts != [area]:
            box[: len(beyond)], box[len(beyond) :] = beyond[:, None, None], states.of("air")
        wide = np.concatenate([self._voxels.fill(part, box[floor:], area) for part in parts])
        wide[:, 0], wide[:, 3] = wide[:, 0] + floor, states.wide[wide[:, 3]]
        for part in () if not floor else [area] if skirt else parts:
            self._add_rock(part, box[(slice(None), *part.within(area))])
        if (states.deep != np.arange(HOST_STATES)).any():
            deep = box[: floor + min(deepslate_height(world), world.sea_level)]
            apply_deepslate(deep, states.of("deepslate"), states.of("stone"), states.deep)
        _mark_falls(box, states.first_flowing, states.falling)
        if (logs := np.flatnonzero(states.woody == LOG)).size:
            mark_leaves(box, states.woody, logs[0], logs[-1])
        return box, wide[wide[:, 0].argsort()]

    def _biome_map(self, tile: Window, inside: Window) -> Array:
        """The biome's name for each 4 × 4 columns of the tile, as a [z, x] array."""
        squares, whole = inside.reduced(BIOME_CELLS), tile.reduced(BIOME_CELLS)
        pads = (squares.z - whole.z, whole.south - squares.south), (squares.x - whole.x, whole.east - squares.east)
        names = np.array([self._biome_beyond, *map(with_namespace, self._biomes.names[1:])], object)
        return names[np.pad(self._biomes.read(inside), pads, "edge" if self._endless else "constant")]

    def chunks(self, area: Window) -> Iterator[tuple[tuple[int, int], bytes]]:
        """The xPos and zPos, and the compressed NBT, of each chunk with land in an area of whole chunks."""
        writer = anvil.ChunkWriter(self.states, self._endless)
        strongholds = {position: tag for room in self.portal_rooms for position, tag in structure_tags(room).items()}
        for inside in self._coverage.tiles(area.clipped(self._window), TILE):
            tile = inside.snapped(SIDE)
            (box, wide), biomes = self._box(tile.grown(MARGIN), inside), self._biome_map(tile, inside)
            entities = self._block_entities.of_tile(inside, tile.grown(MARGIN), wide)
            rows, columns = wide[:, 1] - MARGIN, wide[:, 2] - MARGIN
            squares = np.where((columns >= 0) & (columns < tile.width), rows // SIDE * TILE + columns // SIDE, -1)
            wide = np.column_stack([(wide[:, 0] * SIDE + rows % SIDE) * SIDE + columns % SIDE, wide[:, 3]])
            for chunk in tile.tiles(SIDE):
                z, x, position = chunk.z - tile.z, chunk.x - tile.x, (chunk.x // SIDE, chunk.z // SIDE)
                names = biomes[z // BIOME_CELLS :, x // BIOME_CELLS :][:4, :4].reshape(-1).tolist()
                own = wide[squares == z // SIDE * TILE + x // SIDE] if len(wide) else wide
                more = Compound(structures=strongholds[position]) if position in strongholds else Compound()
                yield (
                    position,
                    writer.chunk(box, z + MARGIN, x + MARGIN, position, names, own, entities.get(position, ()), more),
                )
