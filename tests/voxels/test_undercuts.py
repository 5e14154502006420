"""Overhangs, sea caves and arches in made cliffs."""

import numpy as np
import pytest
from scipy import ndimage

from tests.life.made_ground import MadeGround
from worldbake_pipeline.terrain.geology.rock_model import rock_model
from worldbake_pipeline.terrain.hydrology.shores import highest_water_near
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, SEA
from worldbake_pipeline.terrain.sketch.drawn_layer import BUILT, ROAD
from worldbake_pipeline.voxels.undercuts import CEILING, FLOODED, FLOOR, overhangs

Z, X = np.mgrid[:256, :256]
KEYS = {"sea_level": 12, "tall": 96, "life.caves": 1e-9, "geology.plateau": 1.0, "landscape.relief": 70}


def butte():
    return (4 * (100 - np.hypot(X - 128, Z - 128))).clip(3, 70)


def headland():
    """A cliff that faces east, and a narrow ridge that runs out from it."""
    ridge = np.minimum(10 - np.abs(Z - 128), 200 - X)
    return (4 * np.maximum(90 - X, ridge) + 0.5).clip(-5, 20)


def solid_of(ground):
    blocks, meta = voxels = ground.voxels("hollows")
    solid = (blocks > 0) & (meta == 0)
    assert ndimage.label(solid)[1] == 1, "no rock floats"
    assert np.array_equal(len(solid) - 1 - solid[::-1].argmax(axis=0), ground["ground_top"]), "height is the top"
    assert (ground["height"] <= ground.heights).all() and not len(ground.restless(voxels, "hollows"))
    return solid, meta


@pytest.fixture(scope="module")
def coast():
    ground = MadeGround(headland(), **KEYS).carve()
    return ground, *solid_of(ground)


def test_soft_beds_are_cut_back_under_hard_ones(monkeypatch):
    monkeypatch.setattr("worldbake_pipeline.voxels.undercuts.HIGHEST_THRESHOLD", 0)  # so that there are many
    ground = MadeGround(butte(), **KEYS).carve()
    solid, cuts = solid_of(ground)[0], overhangs(ground["cuts"].rows, ground.window, ground["ground_top"])
    model, (x, z) = rock_model(ground.recipe), cuts.T[:2]
    structure = model.structure(ground.window)
    structure = structure._replace(offset=structure.offset[z, x], suite=structure.suite[z, x])
    assert len(cuts) > 1000
    assert (model.hardness_at(structure, cuts[:, CEILING] + 1 - 12) > 0.6).mean() > 0.99
    for y in (cuts[:, FLOOR] + 1, cuts[:, CEILING]):
        assert (model.hardness_at(structure, y - 12) < 0.6).mean() > 0.99
    under = np.arange(96)[:, None, None] <= ground["ground_top"]
    depth = [ndimage.distance_transform_cdt(under[y], "taxicab")[~solid[y]].max() for y in np.unique(cuts[:, CEILING])]
    assert 4 <= max(depth) <= 7
    labels, _ = ndimage.label(~solid)
    assert (labels == labels[-1, 0, 0])[~solid].mean() > 0.9999, "the overhangs are open"


def test_notches_are_rare_and_rarer_high_up():
    """They come in patches as wide as this ground, so it takes several seeds to measure their share."""
    cliffs = 2.5 * np.abs((X + Z / 3) % 128 - 64) + 3
    grounds = (MadeGround(cliffs, **KEYS | {"tall": 192, "seed": seed}).carve() for seed in range(6))
    floors = np.concatenate([ground["cuts"].rows[:, FLOOR] for ground in grounds])
    assert 100 < len(floors) / 6 < 0.03 * X.size and (floors > 100).mean() < 0.2


def test_gentle_slopes_and_what_is_built_are_left_alone():
    assert not len(MadeGround(butte() / 4, **KEYS).carve()["cuts"].rows)
    ground = MadeGround(butte(), **KEYS)
    ground["drawn"][:, :128, BUILT] = ROAD
    assert ground.carve()["cuts"].rows[:, 0].min() >= 130


def test_a_boat_passes_through_the_headland_under_an_arch(coast):
    ground, solid, meta = coast
    afloat = ((meta[12] == 8) & ~solid[13:17].any(axis=0))[100:157, :190]
    labels, _ = ndimage.label(afloat)
    assert labels[0, -1] == labels[-1, -1] > 0
    roofed = (afloat & (ground["water_kind"] == DRY)[100:157, :190]).nonzero()
    assert (~solid[13:, roofed[0] + 100, roofed[1]]).argmin(axis=0).max() >= 10


def test_sea_caves_run_into_the_cliff_and_are_open_to_the_sea(coast):
    ground, _, meta = coast
    cuts = ground["cuts"].rows
    assert cuts[cuts[:, FLOODED] > 0, 0].min() < 90 - 12
    labels, count = ndimage.label(meta[12] == 8)
    assert count == 1 and (labels > 0)[ground["water_kind"] == SEA].all()
    assert (ground["water_kind"] == SEA).sum() > (ground.heights < 0).sum(), "their mouths are inlets"


def test_an_inlet_keeps_away_from_a_dry_hollow_just_under_the_seas_level(coast):
    z, x = np.argwhere((coast[0]["water_kind"] == SEA) & (coast[0].heights > 6))[0]
    ground = MadeGround(headland(), **KEYS)
    ground.values["height"] = np.where(
        (x == X) & (z - 1 == Z), np.float32(-0.3), ground.heights
    )  # in the sea's top block
    assert ground["water_kind"][z - 1, x] == DRY
    ground.carve()
    assert ground["water_kind"][z, x] == DRY
    assert not ((ground["water_kind"] == DRY) & (highest_water_near(ground["water_surface"]) > ground["height"])).any()
