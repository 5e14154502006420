"""Caves under made ground: their spread in height, their forms and characters, and their water."""

import numpy as np
import pytest
from scipy import ndimage

from tests.life.made_ground import MadeGround
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.caves.furnishing import clear_of
from worldbake_pipeline.life.caves.lattice import CHARACTERS
from worldbake_pipeline.life.caves.passages import (
    COLUMNS,
    END,
    FLOOR,
    FORM,
    MOLTEN_POOL,
    POOL,
    STREAM,
    TUBE,
    VAULT,
    CavePlan,
)
from worldbake_pipeline.life.caves.seams import cave_seam
from worldbake_pipeline.voxels.blocks import FALLING, SOURCE, block_of, level_of
from worldbake_pipeline.voxels.runs import VoxelRuns, run_voxels, unpack_runs, voxel_runs

RUNS = "hollows", "cave_growth"


def hills(side):
    return (70 + 16 * fractal(1, Window(0, 0, side, side), 90, 4)).clip(1, 95)


@pytest.fixture(scope="module")
def plain():
    """A large plain, 150 blocks over the floor, of which only the runs are made."""
    return MadeGround(np.full((768, 768), 90.0)).carve()


@pytest.fixture(scope="module")
def air(plain):
    """The x, z, bottom and top of each span of air."""
    hollows = plain["hollows"]
    return unpack_runs(hollows._replace(runs=hollows.runs[block_of(hollows.runs) == 0]))


@pytest.fixture(scope="module")
def hill():
    ground = MadeGround(hills(320), **{"life.caves": 1.5}).carve()
    return ground, ground.voxels(*RUNS)


def test_air_does_not_swing_with_height(air):
    """Caves on common levels gave between 1% and 18%, every 15 blocks."""
    _, _, bottom, top = air
    share = np.cumsum(np.bincount(bottom, minlength=200) - np.bincount(top + 1, minlength=200))[20:125] / 768**2
    assert 0.05 < share.mean() < 0.08 and share.max() < 1.7 * share.min()  # a few dozen halls make most of that
    swings = 2 * np.abs(np.fft.rfft(share))[4:] / share.sum()  # by periods of 26 blocks and less
    assert swings.max() < 0.12


def test_there_are_great_halls_and_shafts(plain, air):
    x, z, bottom, top = air
    tallest = np.zeros(plain.window.shape, np.int64)
    np.maximum.at(tallest, (z, x), top - bottom + 1)
    halls = [one for one in plain["underground"].junctions(plain.window) if one.is_hall]
    assert len(halls) >= 8 and np.ptp([hall.y for hall in halls]) > 60
    for hall in halls:
        inside = (np.hypot(x - hall.x, z - hall.z) < hall.radius) & (bottom < hall.y + 8) & (top > hall.y + 8)
        assert (top - bottom + 1)[inside].sum() > 15_000 and (top - bottom)[inside].max() >= 16
    labels, _ = ndimage.label(tallest >= 24)
    assert np.isin(np.bincount(labels.ravel()), range(5, 80)).sum() > 40, "narrow, and taller than any rift"
    assert ndimage.label(plain["cave_mouth"])[1] > 40


def test_a_junction_is_open_cave_and_a_dry_box_holds_no_fluid(hill):
    ground, (blocks, meta) = hill
    below = ground["underground"]
    junctions = [one for one in below.junctions(ground.window) if not one.is_hall]
    assert len(junctions) > 100
    assert np.mean([not blocks[one.y + 2, one.z, one.x] for one in junctions]) > 0.95  # the rest has a spike or a vine
    corners = np.random.default_rng(1).integers((0, 2, 0), (300, 120, 300), (200, 3)).tolist()
    dry = [(x, y, z) for x, y, z in corners if below.is_dry(Window(x, z, 20, 20), y, y + 8)]
    assert 50 < len(dry) < 190
    assert not any(meta[y - 1 : y + 10, max(z - 1, 0) : z + 21, max(x - 1, 0) : x + 21].any() for x, y, z in dry)


def test_characters_follow_rock_and_depth_and_have_their_own_blocks(plain):
    junctions, names = plain["underground"].junctions(plain.window), plain["palette"].names
    x, y, z = np.array([one[:3] for one in junctions]).T
    character, rock = (
        np.array([one.character for one in junctions]),
        np.take(names, plain["rock"].blocks_at(x, y + 2, z)),
    )
    assert all((character == name).sum() > 20 for name in CHARACTERS)
    assert y[character == "lush"].min() > 150 - 45
    assert np.isin(rock[character == "lava"], ("deepslate", "basalt")).mean() > 0.7
    assert (character[rock == "limestone"] == "dripstone").mean() > 3 * (
        character[rock == "sandstone"] == "dripstone"
    ).mean()
    made = np.bincount(block_of(np.concatenate([plain[name].runs for name in RUNS])), minlength=256)
    for name in ("dripstone", "stalactite", "stalagmite", "cave_moss", "glow_vine", "glow_lichen", "crystal", "basalt"):
        assert made[plain["palette"][name]] > 500, name


def test_streams_descend_by_steps_and_falls_and_are_at_rest(hill):
    ground, voxels = hill
    water, meta = voxels[0] == ground["palette"]["water"], voxels[1]
    drops = [part[0].stop - part[0].start for part in ndimage.find_objects(ndimage.label(water)[0])]
    assert sum(drop > 20 for drop in drops) >= 3 and max(drops) > 35
    falls = meta == FALLING
    assert (falls[:-8] & falls[4:-4] & falls[8:]).any(), "a fall of nine blocks"
    assert (voxels[0] == ground["palette"]["molten"]).any()
    assert not len(ground.restless(voxels, *RUNS))


@pytest.mark.parametrize(
    ("keys", "levels"),
    [
        ({"fluids.definitions.water.flow.loss": 2}, {6, FALLING, SOURCE}),
        ({"fluids.definitions.water.flow.renewal": 2}, {SOURCE}),
        ({"fluids.active": False}, {SOURCE}),
    ],
)
def test_streams_are_at_rest_under_a_recipes_own_water(keys, levels):
    ground = MadeGround(hills(192), **keys, **{"life.caves": 1.5}).carve()
    assert set(level_of(ground["hollows"].runs).tolist()) == {0, *levels}
    assert not len(ground.restless(ground.voxels(*RUNS), *RUNS))


@pytest.mark.parametrize("seed", range(4))
def test_fluids_are_at_rest_however_pieces_cross(seed):
    """Streams and pools hang in halls, cross each other and pass over molten lakes, close under rough ground."""
    random, ground = np.random.default_rng(seed), MadeGround(hills(64) - 60, sea_level=40, tall=96)
    pieces = np.zeros((90, COLUMNS))
    pieces[:, FORM] = forms = random.choice([TUBE, VAULT, STREAM, POOL, MOLTEN_POOL], len(pieces))
    pieces[:, :END] = random.uniform((0, 0, 19, 1, 1), (64, 64, 56, 7, 3), (len(pieces), END))
    pieces[:, END:FORM] = pieces[:, :END] + random.uniform(-1, 1, (len(pieces), END)) * (20, 20, 2, 0, 0)
    for end in (0, END):
        pieces[forms == MOLTEN_POOL, end + FLOOR] = random.integers(8, 12)
        pieces[forms <= VAULT, end + FLOOR : end + END] += (-12, 3, 16)
    ground["underground"].plan = lambda _: CavePlan(None, pieces, None)
    voxels = ground.carve().voxels(*RUNS)
    assert (voxels[1] == FALLING).sum() > 50 and not len(ground.restless(voxels, *RUNS))


def test_hardly_any_rock_floats_and_no_plant_does(hill):
    ground, (blocks, meta) = hill
    plants = np.zeros(blocks.shape, bool)
    x, y, z, *_ = run_voxels(ground["cave_growth"], ground.window)
    plants[y, z, x] = True
    labels, _ = ndimage.label((blocks > 0) & (meta == 0) & ~plants)
    assert (labels > 1).sum() < 1e-5 * (labels == 1).sum()
    x, z, bottom, top = unpack_runs(ground["cave_growth"])
    assert len(x) > 1000 and (labels[bottom - 1, z, x] | labels[top + 1, z, x]).all()


def test_plants_give_way_to_a_building_that_touches_them(hill):
    plants = hill[0]["cave_growth"]
    x, z, bottom, top = (values[:3] for values in unpack_runs(plants))
    heights = [bottom[0] - 1, top[1] + 1, top[2] + 2]
    kept = clear_of(VoxelRuns(plants.window, plants.runs[:3]), voxel_runs(plants.window, x, heights, z, 0))
    assert kept.runs.tolist() == [plants.runs[2]]


class EarlierWest:
    """The edge of a region west of x = 128, which another release baked."""

    def __init__(self, sources):
        self._sources = sources

    def fit_plants(self, plants, _):
        return plants

    def cuts(self, window):
        return np.empty((0, 5), np.int32), np.zeros(window.shape, bool)

    def cave_seam(self, window):
        return cave_seam(window, [Window(0, 0, 128, 320)], self._sources, np.empty((0, 4)))


def test_other_caves_across_a_border_let_no_water_through():
    west, east = (MadeGround(hills(320), **{"life.caves": 1.5, "seed": seed}) for seed in (1, 2))
    west.values["region"] = Window(0, 0, 128, 320)
    sources = west.carve()["cave_sources"].rows
    assert (sources[:, 0] == 127).sum() > 10

    def restless_when_joined():
        parts = [(ground["hollows"], side) for ground, side in ((west, np.less), (east.carve(), np.greater_equal))]
        runs = np.concatenate([layer.runs[side(unpack_runs(layer)[0], 128)] for layer, side in parts])
        west.values["joined"] = VoxelRuns(west.window, runs)
        return len(west.restless(west.voxels("joined"), "joined"))

    assert restless_when_joined() > 0
    east.values["earlier_edges"] = EarlierWest(sources)
    assert restless_when_joined() == 0
