import numpy as np

from tests.support import chunks_of
from worldbake_pipeline.base.bundled import default_palette
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.voxels.chunks import ChunkMaker
from worldbake_pipeline.voxels.columns import Columns
from worldbake_pipeline.voxels.rock import plain_rock
from worldbake_pipeline.voxels.runs import VoxelRuns, pack_runs
from worldbake_pipeline.voxels.scale import Scale

PALETTE, SEA_LEVEL = default_palette(), 46
IDS = {name: number for number, name in enumerate(PALETTE)}
ROCK = plain_rock(Scale(SEA_LEVEL, 0.0, 1.0, 128), IDS)


def reference_column(ground, water, cover, soil, depth):
    """Each voxel's name, from the floor up."""
    rock = ["bedrock"] + ["deepslate" if y <= SEA_LEVEL // 3 else "stone" for y in range(1, ground - depth)]
    solid = [*(rock + [PALETTE[soil]] * depth)[:ground], PALETTE[cover]]
    return solid + ["water"] * (water - ground) + ["air"] * (128 - max(water, ground) - 1)


def test_chunks_match_columns_built_one_voxel_at_a_time():
    random, window = np.random.default_rng(1), Window(32, 64, 166, 40)
    ground = random.integers(1, 100, window.shape).astype(np.int16)
    ground[:32, :64] = random.integers(70, 100, (32, 64))  # so that some chunks are buried
    water = np.where(random.random(window.shape) < 0.3, ground + random.integers(1, 27, window.shape), -1).astype(
        np.int16
    )
    ground[:32, 64:160], water[:32, 64:160] = random.integers(1, 30, (32, 96)), 80  # open water,
    water[:32, 128:160] = 81  # at two levels
    cover, soil = random.integers(3, 10, (2, *window.shape)).astype(np.uint8)
    depths = random.integers(0, 9, window.shape).astype(np.uint8)
    made = np.zeros((3, 128, 64, 192), np.uint8)
    maker = ChunkMaker(Columns(window, ground, water, cover, soil, depths), ROCK, IDS["water"])
    for (y, z, x), pair in chunks_of(maker, window).items():
        made[:, *(slice(32 * at, 32 * at + 32) for at in (y, z - 2, x - 1))] = pair
    for z, x in np.ndindex(window.shape):
        expected = reference_column(*(int(values[z, x]) for values in (ground, water, cover, soil, depths)))
        assert [PALETTE[block] for block in made[0, :, z, x]] == expected
    assert np.array_equal(made[1], (made[0] == PALETTE.index("water")) * 8)
    assert not made[:, :, 40:].any() and not made[:, :, :, 166:].any()


def test_runs_are_painted_in_order_across_chunks_and_never_outside_the_window():
    random, window = np.random.default_rng(2), Window(32, 64, 64, 64)
    flat, none = np.full(window.shape, 40, np.int16), np.zeros(window.shape, np.uint8)
    columns, around = Columns(window, flat, flat * 0 - 1, none + 5, none, none), window.grown(5)
    x, z, bottom, length, block = random.integers((0, 0, 0, 0, 1), (74, 74, 128, 70, 255), (3000, 5)).T
    runs = [
        VoxelRuns(
            around, pack_runs(x, z, bottom, bottom + length, block, block % 9), (states := (7 * block).astype(np.uint8))
        )
    ]

    def whole(maker):
        made = np.zeros((3, 128, 64, 64), np.uint8)
        for (y, z, x), pair in chunks_of(maker, window).items():
            made[:, *(slice(32 * at, 32 * at + 32) for at in (y, z - 2, x - 1))] = pair
        return made

    expected = np.pad(whole(ChunkMaker(columns, ROCK, 10)), ((0, 0), (0, 0), (5, 5), (5, 5)))
    for east, south, y, more, value, state in zip(x, z, bottom, length, block, states, strict=True):
        expected[:, y : y + more + 1, south, east] = [[value], [value % 9], [state]]
    assert np.array_equal(whole(ChunkMaker(columns, ROCK, 10, runs)), expected[:, :, 5:-5, 5:-5])
