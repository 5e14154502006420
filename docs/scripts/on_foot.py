"""Draw voxels as a player sees them, by casting a ray for each pixel. The gallery's pictures on foot come from here."""

import numpy as np
from PIL import Image

from worldbake import World
from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.randomness import fraction, scramble
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.life import block_table

EMPTY, CUBE, LEAVES, CROSS, FLOWER, WATER, GLOWING, ORE, TURF = range(9)
SUN = np.array([-0.45, 0.8, -0.4]) / np.linalg.norm([-0.45, 0.8, -0.4])
SKY, HAZE, SOIL, STONE, STEM = (96, 152, 226), (200, 220, 240), (134, 106, 76), (128, 126, 126), (84, 140, 60)
SIGHT, TEXELS = 250, 8


@kernel
def _cast(blocks: Array, looks: Array, start: Array, way: Array, longest: float, hit: Array) -> None:
    """Fill `hit` with the distance, the block, the axis of its face, the way under water, and the cell."""
    x, y, z, near, axis = int(start[0]), int(start[1]), int(start[2]), 0.0, 1
    hit[1], hit[3] = 0, 0
    while near < longest and 0 <= x < blocks.shape[2] and 0 <= y < blocks.shape[0] and 0 <= z < blocks.shape[1]:
        exits = (
            (x + (way[0] > 0) - start[0]) / way[0],
            (y + (way[1] > 0) - start[1]) / way[1],
            (z + (way[2] > 0) - start[2]) / way[2],
        )
        far, look = min(exits), looks[blocks[y, z, x]]
        solid = look != EMPTY and look != WATER and look != CROSS and look != FLOWER
        hit[3] += far - near if look == WATER else 0.0
        for side in range(2 if look == CROSS or look == FLOWER else 0):
            slant = 1 - 2 * side
            at = (slant * (start[2] - z - 0.5) - (start[0] - x - 0.5)) / (way[0] - slant * way[2])
            across, up = start[0] + at * way[0] - x, start[1] + at * way[1] - y
            blade = fraction(scramble(x * 31 + z, int(across * 14), side), 0)
            tuft = blade > 0.45 and up < (blade if looks[blocks[y + 1, z, x]] != CROSS else 1)
            bloom = abs(across - 0.5) < (0.14 if 0.42 < up < 0.68 else 0.03 if up < 0.5 else 0)
            if not solid and near <= at <= far and (tuft if look == CROSS else bloom):
                solid, near, axis = True, at, 1
        if solid:
            hit[0], hit[1], hit[2], hit[4], hit[5], hit[6] = near, blocks[y, z, x], axis, x, y, z
            return
        near, axis = far, 0 if far == exits[0] else 1 if far == exits[1] else 2
        x, y, z = (
            x + (axis == 0) * int(np.sign(way[0])),
            y + (axis == 1) * int(np.sign(way[1])),
            z + (axis == 2) * int(np.sign(way[2])),
        )
    hit[0] = longest


@kernel
def _draw(blocks: Array, looks: Array, colours: Array, eye: Array, frame: Array, out: Array) -> None:
    hit, shadow, point, way = np.zeros(7), np.zeros(7), np.zeros(3), np.zeros(3)
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            right, up = (column - out.shape[1] / 2) / out.shape[0], 0.5 - row / out.shape[0]
            for axis in range(3):
                way[axis] = 0.8 * frame[0, axis] + right * frame[1, axis] + up * frame[2, axis] + 1e-7
            way /= np.sqrt(way[0] ** 2 + way[1] ** 2 + way[2] ** 2)
            _cast(blocks, looks, eye, way, SIGHT, hit)
            block, face, look = int(hit[1]), int(hit[2]), looks[int(hit[1])]
            for axis in range(3):
                point[axis] = eye[axis] + (hit[0] - 1e-3) * way[axis]
            texel = scramble(int(point[0] * TEXELS), int(point[1] * TEXELS), int(point[2] * TEXELS))
            light = (0.78, 1.0 if way[1] < 0 else 0.6, 0.66)[face] * (
                1 + (0.45 if look == LEAVES else 0.14) * (fraction(texel, 0) - 0.5)
            )
            if block:
                _cast(blocks, looks, point, SUN, 50, shadow)
                light *= 0.7 if shadow[1] else 1.1
            height, wet = point[1] - hit[5], 1 - 0.55 / (1 + 0.5 * hit[3]) if hit[3] else 0.0
            for band in range(3):
                colour = float(colours[block, band])
                colour = STONE[band] if look == ORE and fraction(texel, 1) > 0.4 else colour
                colour = SOIL[band] if look == TURF and face != 1 and height < 0.7 else colour
                colour = STEM[band] if look == FLOWER and height < 0.42 else colour
                colour *= 0.85 + 0.3 * fraction(texel, 0) if look == GLOWING else light
                colour += ((44, 104, 180)[band] - colour) * wet
                air = HAZE[band] + (SKY[band] - HAZE[band]) * min(max(2.4 * way[1], 0), 1)
                out[row, column, band] = min(colour + (air - colour) * (hit[0] / SIGHT) ** 3, 255)


def draw(
    blocks: Array,
    looks: Array,
    colours: Array,
    eye: tuple[float, ...],
    heading: float,
    pitch: float,
) -> Image.Image:
    """`heading` is degrees clockwise from north, and `pitch` degrees up. `looks` and `colours` are by block."""
    turn, tilt = np.radians([heading, pitch])
    ahead = np.array([np.sin(turn) * np.cos(tilt), np.sin(tilt), -np.cos(turn) * np.cos(tilt)])
    right = np.array([np.cos(turn), 0, np.sin(turn)])
    out = np.empty((800, 1280, 3), np.uint8)
    _draw(blocks, looks, colours, np.array(eye, float), np.array([ahead, right, np.cross(right, ahead)]), out)
    return Image.fromarray(out).resize((960, 600), Image.Resampling.LANCZOS)


def view(world: World, eye: tuple[float, ...], heading: float, pitch: float = -4) -> Image.Image:
    """What is seen from (x, y, z) in a world's voxels."""
    table, looks = block_table(world.manifest), np.zeros(256, np.uint8)
    turfs = {biome["turf"] for biome in world.recipe["life"]["biomes"].values()}
    for number, (name, block) in enumerate(table.blocks.items()):
        by_kind = {"air": EMPTY, "leaves": LEAVES, "ore": ORE, "fluid": WATER if name == "water" else GLOWING}
        looks[number] = {"cross": CROSS, "flower": FLOWER, "carpet": EMPTY}.get(
            block.shape, by_kind.get(block.kind, TURF if name in turfs else CUBE)
        )
    window = Window(int(eye[0]), int(eye[2]), 1, 1).grown(SIGHT).clipped(world.manifest.window)
    place = eye[0] - window.x, eye[1], eye[2] - window.z
    return draw(world.read("blocks", *window), looks, table.colours, place, heading, pitch)
