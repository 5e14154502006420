"""A Minecraft Java world. Its axes are ours, and y is shifted to bring the sea to Minecraft's own level.

A box is uint8 [y, z, x] of block states, as `states.States` numbers them. A section is 16³ blocks.
"""

from collections.abc import Iterator

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.export.common.biomes import BIOME_CELLS, HostBiomes
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.deepslate import PATTERN, apply_deepslate, deepslate_pattern
from worldbake_pipeline.export.common.mappings import built_in_mapping, merge_mapping, user_documents
from worldbake_pipeline.export.common.skirt import Skirt
from worldbake_pipeline.export.common.voxels import HOST_STATES, HostVoxels
from worldbake_pipeline.export.minecraft import anvil
from worldbake_pipeline.export.minecraft.anvil import BOTTOM, REGION, SIDE, TOP
from worldbake_pipeline.export.minecraft.leaves import LOG, mark_leaves
from worldbake_pipeline.export.minecraft.level import flat_overworld, level_file
from worldbake_pipeline.export.minecraft.states import MinecraftMapping, States, with_namespace
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.spawn import find_spawn
from worldbake_pipeline.terrain.hydrology.water_kinds import SEA

SEA_LEVEL = 62
TILE = 256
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


def _y_offset(export: Export, voxels: HostVoxels) -> int:
    """The offset added to y. It puts the sea at Minecraft's level, or lower if the world would not fit."""
    y_offset = max(SEA_LEVEL - export.world.sea_level, BOTTOM)
    if y_offset + export.world.voxel_height <= TOP + 1:
        return y_offset
    ceiling = voxels.ceiling(export.window)
    if ceiling > TOP + 1 - BOTTOM:
        raise InputError(
            f"{export.world.path}: too tall for Minecraft: its blocks reach above y={ceiling - 33}, "
            f"and Minecraft holds {TOP + 1 - BOTTOM}. "
            f"Bake it with voxels.height={TOP + 1 - BOTTOM}, or export a lower window."
        )
    return min(y_offset, TOP + 1 - ceiling)


def _ocean_floor(export: Export) -> int | None:
    """If sea surrounds the window, the y of its usual bed there."""
    world, (x, z, width, depth) = export.world, export.window
    edges = ((x, z, width, 1), (x, z + depth - 1, width, 1), (x, z, 1, depth), (x + width - 1, z, 1, depth))
    if any((world.read("water_kind", *edge) != SEA).any() for edge in edges):
        return None
    bed = np.median(np.concatenate([world.read("height", *edge).reshape(-1) for edge in edges]))
    return int(np.clip(world.sea_level + round((bed - world.datum) / world.block_height), 1, world.sea_level - 1))


class _Regions:
    def __init__(self, export: Export) -> None:
        world, own = export.world, user_documents(export.settings.mapping)
        mapping = merge_mapping(MinecraftMapping, built_in_mapping("minecraft"), own)
        self._export, self._states, self._endless = export, States(mapping, world), bool(export.settings.endless)
        self._voxels = HostVoxels(world, "minecraft", self._states.translate)
        self._biomes = HostBiomes(world, mapping.biomes, own)
        self.y_offset = _y_offset(export, self._voxels)
        self._floor = self.y_offset - BOTTOM  # rows of a box under the world's y = 0
        self._rock = deepslate_pattern(world, self._floor, self._states.of)

        # Beyond the window: open sea if the sea surrounds it, and otherwise nothing.
        bed = _ocean_floor(export)
        rock = [("bedrock", 1), ("deepslate", self._floor)]
        ocean = [*rock, ("stone", bed - 1), ("sand", 1), ("sea", world.sea_level - bed)] if bed else []
        self._beyond = [(block, height) for block, height in ocean if height] or [("air", self._floor + 1)]
        self._biome_beyond = with_namespace(mapping.biomes["sea"]) if bed else VOID

    def level_file(self, spawn: tuple[int, int, int]) -> bytes:
        world, layers = self._export.world, [(self._states.blocks[block], height) for block, height in self._beyond]
        overworld = None if self._endless else flat_overworld(layers, self._biome_beyond)
        return level_file(world.path.name, int(world.recipe.get("seed", 0)), spawn, overworld)

    def _add_rock(self, part: Window, box: Array) -> None:
        """Extend deepslate from our floor down to the host's, in a box over `part`, and move the bedrock there."""
        rows, columns = np.arange(part.z, part.south) % PATTERN, np.arange(part.x, part.east) % PATTERN
        box[: self._floor] = self._rock.take(rows, 1).take(columns, 2)
        ours = box[self._floor]
        ours[ours == self._states.of("bedrock")] = self._states.of("deepslate")
        box[0] = self._states.of("bedrock")

    def _box(self, area: Window) -> Array:
        """The area's box, in whole sections from the host's floor."""
        world, window, states, floor = self._export.world, self._export.window, self._states, self._floor
        inside = area.clipped(window)
        skirt = Skirt(world, window, area) if self._endless and inside != area else None
        beyond = np.repeat([states.of(block) for block, _ in self._beyond], [height for _, height in self._beyond])
        tall = max(floor + max(self._voxels.ceiling(inside), skirt.ceiling if skirt else 0), len(beyond))
        box = np.empty((tall + -tall % SIDE, *area.shape), np.uint8)
        if skirt:
            skirt.fill(box[floor:], states.of)
        elif inside != area:
            box[: len(beyond)], box[len(beyond) :] = beyond[:, None, None], states.of("air")
        self._voxels.fill(inside, box[floor:], area)
        if floor:
            part = area if skirt else inside
            self._add_rock(part, box[(slice(None), *part.within(area))])
        if (states.deep != np.arange(HOST_STATES)).any():
            apply_deepslate(box[: floor + world.sea_level], states.of("deepslate"), states.of("stone"), states.deep)
        _mark_falls(box, states.first_flowing, states.falling)
        if (logs := np.flatnonzero(states.woody == LOG)).size:
            mark_leaves(box, states.woody, logs[0], logs[-1])
        return box

    def _biome_map(self, tile: Window, inside: Window) -> Array:
        """The biome's name for each 4 × 4 columns of the tile, as a [z, x] array."""
        squares, whole = inside.reduced(BIOME_CELLS), tile.reduced(BIOME_CELLS)
        pads = (squares.z - whole.z, whole.south - squares.south), (squares.x - whole.x, whole.east - squares.east)
        names = np.array([self._biome_beyond, *map(with_namespace, self._biomes.names[1:])], object)
        return names[np.pad(self._biomes.read(inside), pads, "edge" if self._endless else "constant")]

    def _chunks(self, region: Window) -> Iterator[tuple[tuple[int, int], bytes]]:
        writer = anvil.ChunkWriter(self._states, self._endless)
        for inside in region.tiles(TILE):
            tile = inside.snapped(SIDE)
            box, biomes = self._box(tile.grown(MARGIN)), self._biome_map(tile, inside)
            for chunk in tile.tiles(SIDE):
                z, x, position = chunk.z - tile.z, chunk.x - tile.x, (chunk.x // SIDE, chunk.z // SIDE)
                names = biomes[z // BIOME_CELLS :, x // BIOME_CELLS :][:4, :4].reshape(-1).tolist()
                yield position, writer.chunk(box, z + MARGIN, x + MARGIN, position, names)

    def write(self, region: Window) -> None:
        name = f"region/r.{region.x // REGION}.{region.z // REGION}.mca"
        anvil.write_region(self._export.path(name), self._chunks(region))


def write(export: Export) -> SidecarFields:
    regions = _Regions(export)
    for _ in export.each(regions.write, list(export.window.tiles(REGION))):
        pass
    x, y, z = find_spawn(export.world, export.window)
    export.path("level.dat").write_bytes(regions.level_file((x, y + regions.y_offset, z)))
    return {
        "version": anvil.VERSION_NAME,
        "axes": "voxel (x, y, z) is the block (x, origin.y + y, z)",
        "origin": {"x": 0, "y": regions.y_offset, "z": 0},
        "spawn": {"x": x, "y": y + regions.y_offset, "z": z},
    }
