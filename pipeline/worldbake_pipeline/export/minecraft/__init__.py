"""A Minecraft Java world. Its axes are ours, and y is shifted to bring the sea to Minecraft's own level.

A box is uint8 [y, z, x] of block states, as `states.States` numbers them. A section is 16³ blocks.
"""

from collections.abc import Iterator

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.export.context import Export, Facts
from worldbake_pipeline.export.mappings import load_mapping
from worldbake_pipeline.export.minecraft import anvil
from worldbake_pipeline.export.minecraft.anvil import BOTTOM, REGION, SIDE, TOP
from worldbake_pipeline.export.minecraft.level import level_file
from worldbake_pipeline.export.minecraft.states import MinecraftMapping, States, qualified
from worldbake_pipeline.export.spawn import find_spawn
from worldbake_pipeline.export.surface import MATERIALS, material_weights
from worldbake_pipeline.export.voxels import HostVoxels
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.hydrology.kinds import LAKE, RIVER, SEA

SEA_LEVEL = 62
TILE = 256
BIOME_CELLS = 4
WATERS = {SEA: "sea", LAKE: "lake", RIVER: "river"}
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


def _lift(export: Export, voxels: HostVoxels) -> int:
    """What is added to y. The sea leaves Minecraft's level only if the world would not fit."""
    lift = max(SEA_LEVEL - export.world.sea_level, BOTTOM)
    if lift + export.world.voxel_height <= TOP + 1:
        return lift
    ceiling = voxels.ceiling(export.window)
    if ceiling > TOP + 1 - BOTTOM:
        raise InputError(
            f"{export.world.path}: too tall for Minecraft: its blocks reach above y={ceiling - 33}, "
            f"and Minecraft holds {TOP + 1 - BOTTOM}. "
            f"Bake it with voxels.height={TOP + 1 - BOTTOM}, or export a lower window."
        )
    return min(lift, TOP + 1 - ceiling)


def _ocean_floor(export: Export) -> int | None:
    """If sea surrounds the window, the y of its usual bed there."""
    world, (x, z, width, depth) = export.world, export.window
    edges = ((x, z, width, 1), (x, z + depth - 1, width, 1), (x, z, 1, depth), (x + width - 1, z, 1, depth))
    if any((world.read("water_kind", *edge) != SEA).any() for edge in edges):
        return None
    bed = np.median(np.concatenate([world.read("height", *edge).reshape(-1) for edge in edges]))
    return int(np.clip(world.sea_level + round((bed - world.datum) / world.block_height), 1, world.sea_level - 1))


class _Regions:
    def __init__(self, export: Export, mapping: MinecraftMapping) -> None:
        world = export.world
        self._job, self._states = export, States(mapping, world.palette)
        self._voxels = HostVoxels(world, "minecraft", self._states.translate)
        self.lift = _lift(export, self._voxels)
        self._biomes = np.array([qualified(name) for name in mapping.biomes.values()] + [VOID], object)
        self._covers: list[str] = list(mapping.biomes)

        # Beyond the window: open sea if the sea surrounds it, and otherwise nothing.
        bed, under = _ocean_floor(export), self.lift - BOTTOM
        ocean = (
            [("bedrock", under + 1), ("stone", bed - 1), ("sand", 1), ("water", world.sea_level - bed)] if bed else []
        )
        self._beyond = [(block, height) for block, height in ocean if height] or [("air", under + 1)]
        self._biome_beyond = self._covers.index("sea") if bed else len(self._covers)

    def level_file(self, spawn: tuple[int, int, int]) -> bytes:
        world, layers = self._job.world, [(self._states.blocks[block], height) for block, height in self._beyond]
        return level_file(
            world.path.name, int(world.recipe.get("seed", 0)), spawn, layers, self._biomes[self._biome_beyond]
        )

    def _state(self, block: str) -> int:
        state = self._states.translate(block, 0)
        assert state is not None  # every palette has the baked blocks, and the built-in mapping names them
        return state

    def _box(self, tile: Window, inside: Window) -> Array:
        """The tile's box, in whole sections, with bedrock under our world. `inside` is its part in the window."""
        floor = (self.lift - BOTTOM) % SIDE
        beyond = np.repeat([self._state(block) for block, _ in self._beyond], [height for _, height in self._beyond])
        beyond = beyond[self.lift - BOTTOM - floor :]
        tall = max(floor + self._voxels.ceiling(inside), len(beyond))
        box = np.empty((tall + -tall % SIDE, *tile.shape), np.uint8)
        if inside != tile:
            box[: len(beyond)], box[len(beyond) :] = beyond[:, None, None], self._state("air")
        box[:floor] = self._state("bedrock")
        self._voxels.fill(inside, box[(slice(floor, None), *inside.within(tile))])
        _mark_falls(box, self._states.first_flowing, self._states.falling)
        return box

    def _biome_map(self, tile: Window, inside: Window) -> Array:
        """The biome's name for each 4 × 4 columns of the tile, as a [z, x] array."""
        kind, splat, sediments = (
            self._job.world.read(name, *inside, step=BIOME_CELLS) for name in ("water_kind", "splat", "splat2")
        )
        covers = np.array([self._covers.index(name) for name in MATERIALS])[
            material_weights(splat, sediments).argmax(0)
        ]
        for value, name in WATERS.items():
            covers[kind == value] = self._covers.index(name)
        padded = np.full(tile.reduced(BIOME_CELLS).shape, self._biome_beyond)
        padded[inside.reduced(BIOME_CELLS).within(tile.reduced(BIOME_CELLS))] = covers
        return self._biomes[padded]

    def _chunks(self, region: Window) -> Iterator[tuple[tuple[int, int], bytes]]:
        writer = anvil.ChunkWriter(
            self._states, (self.lift - BOTTOM) // SIDE, self._state("bedrock"), self._state("air")
        )
        for inside in region.tiles(TILE):
            tile = inside.snapped(SIDE)
            box, biomes = self._box(tile, inside), self._biome_map(tile, inside)
            for chunk in tile.tiles(SIDE):
                z, x, position = chunk.z - tile.z, chunk.x - tile.x, (chunk.x // SIDE, chunk.z // SIDE)
                names = biomes[z // BIOME_CELLS :, x // BIOME_CELLS :][:4, :4].reshape(-1).tolist()
                yield position, writer.chunk(box, z, x, position, names)

    def write(self, region: Window) -> None:
        anvil.write_region(
            self._job.path(f"region/r.{region.x // REGION}.{region.z // REGION}.mca"), self._chunks(region)
        )


def write(export: Export) -> Facts:
    regions = _Regions(export, load_mapping(MinecraftMapping, "minecraft", export.settings.mapping))
    for _ in export.each(regions.write, list(export.window.tiles(REGION))):
        pass
    x, y, z = find_spawn(export.world, export.window)
    export.path("level.dat").write_bytes(regions.level_file((x, y + regions.lift, z)))
    return {
        "version": anvil.VERSION_NAME,
        "axes": "voxel (x, y, z) is the block (x, origin.y + y, z)",
        "origin": {"x": 0, "y": regions.lift, "z": 0},
        "spawn": {"x": x, "y": y + regions.lift, "z": z},
    }
