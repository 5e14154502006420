"""Trees and boulders at their true size and density in metres.

A world stores them for blocks a metre wide. At any other cell size they are scattered again: each square of a
world-aligned lattice in metres copies what stands in a square of as many cells nearby. So woods, clearings and a step's
own planting carry over, and no plant depends on the window.
"""

import math

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.planting import LATTICE
from worldbake_pipeline.store.reading.life import world_species
from worldbake_pipeline.store.reading.world import World, regions_of
from worldbake_pipeline.terrain.sketch.drawn_layer import BUILT, CLEARED

JITTER = 0.7  # of a square's side, which keeps trunks apart
BORROWED = 3  # cells within which a square looks for its model, so that a wood has no square corners
MOST_SQUARES = 2048**2  # in a world of large cells
TILE_SQUARES = 512  # along a tile that is scattered at once


def square_side(world: World) -> float:
    """Metres. A vast world of large cells has larger squares, up to a cell, and so fewer plants."""
    metres = math.sqrt(math.prod(world.size) / MOST_SQUARES) * world.cell_size
    return max(LATTICE, min(world.cell_size, metres))


def plant_tiles(world: World, window: Window) -> list[Window]:
    """Parts of a window that each hold a bounded number of plants."""
    return list(window.tiles(min(math.ceil(TILE_SQUARES * square_side(world) / world.cell_size), 1024)))


def ground_at(world: World, x: Array, z: Array) -> tuple[Array, Array]:
    """The height of the ground's two faces to a cell, and their slope in degrees, at some places in baked cells."""
    whole, regions = world.manifest.window, regions_of(world)
    column, row = (np.floor(at).astype(int).clip(0, end - 2) for at, end in zip((x, z), world.size, strict=True))
    box = Window(int(column.min()), int(row.min()), int(np.ptp(column)) + 2, int(np.ptp(row)) + 2).clipped(whole)
    heights, u, v = regions.read_around("height", box).astype(np.float64), x - column, z - row
    a, b, c, d = (heights[row - box.z + down, column - box.x + across] for down in (0, 1) for across in (0, 1))
    east, south = np.where(u + v <= 1, (b - a, c - a), (d - c, d - b))
    return b + east * (u - 1) + south * v, np.degrees(np.arctan(np.hypot(east, south) / world.cell_size))


def _open_ground(world: World, box: Window) -> Array:
    """Bool [z, x]: the baked, dry cells that nothing has been built on or cleared from."""
    regions, is_open = regions_of(world), np.zeros(box.shape, np.bool_)
    for part in regions.coverage.parts(box):
        drawn, water, mouths = (regions.read_map(name, part) for name in ("drawn", "water_surface", "cave_mouth"))
        is_open[part.within(box)] = np.isnan(water) & (mouths + drawn[..., BUILT] == 0) & (drawn[..., CLEARED] < 255)
    return is_open


def _scattered(world: World, tile: Window) -> dict[str, Array]:
    species, whole, side = world_species(world.manifest), world.manifest.window, square_side(world) / world.cell_size
    columns = np.arange(max(math.floor((tile.x - 1) / side), 0), math.ceil(tile.east / side))
    rows = np.arange(max(math.floor((tile.z - 1) / side), 0), math.ceil(tile.south / side))
    columns, rows = (part.ravel() for part in np.meshgrid(columns, rows))

    def draw(name: str) -> Array:
        return uniform(subkey(world.manifest.recipe["seed"], f"plant {name}"), columns, rows).astype(np.float64)

    x, z = (columns + 0.5 + JITTER * (draw("x") - 0.5)) * side, (rows + 0.5 + JITTER * (draw("z") - 0.5)) * side
    box = tile.grown(BORROWED + 1).snapped(LATTICE).clipped(whole)
    stored, padded = regions_of(world).read_around("plants", box), box.snapped(LATTICE)
    standing = np.zeros(padded.shape, np.uint8)
    standing[box.within(padded)] = stored * np.array([False, *(plant.is_instance for plant in species)])[stored]
    squares = standing.reshape(-1, LATTICE, padded.width // LATTICE, LATTICE).max(axis=(1, 3))
    model_x = (x + BORROWED * (2 * draw("east") - 1) - box.x).astype(int).clip(0, box.width - 1)
    model_z = (z + BORROWED * (2 * draw("south") - 1) - box.z).astype(int).clip(0, box.depth - 1)
    kinds = squares[model_z // LATTICE, model_x // LATTICE].astype(int) - 1
    kept = (kinds >= 0) & (x >= tile.x) & (x < min(tile.east, whole.east - 1))
    kept &= (z >= tile.z) & (z < min(tile.south, whole.south - 1))
    x, z, kinds, columns, rows = (values[kept] for values in (x, z, kinds, columns, rows))

    y, slope = ground_at(world, x, z) if kept.any() else (x, x)
    kept, is_open = slope <= np.array([plant.slope for plant in species])[kinds], _open_ground(world, box)
    for down, across in np.ndindex(2, 2):
        kept &= is_open[z.astype(int) - box.z + down, x.astype(int) - box.x + across]
    least, most = np.array([plant.height for plant in species])[kinds].T
    scale = 2 * (least + (most - least) * draw("height")) / (least + most)
    found = {"x": x, "y": y, "z": z, "species": kinds, "scale": scale, "rotation": 2 * np.pi * draw("turn")}
    return {name: values[kept] for name, values in found.items()}


def plants_in(world: World, tile: Window, origin: Window) -> dict[str, Array]:
    """As `World.instances`, but `x` and `z` are metres from the first cell of `origin`."""
    is_stored = world.cell_size == 1 or "plants" not in world.layers
    found = world.instances(*tile) if is_stored else _scattered(world, tile)
    return found | {"x": (found["x"] - origin.x) * world.cell_size, "z": (found["z"] - origin.z) * world.cell_size}
