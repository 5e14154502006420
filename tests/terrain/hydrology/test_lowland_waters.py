"""Deltas, oxbow lakes, marsh, and what lakes lose."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import ConvexHull

from benchmarks.realism import maps_of, prepared
from worldbake_pipeline.bake.stages.environment import load_environment
from worldbake_pipeline.bake.stages.rivers import load_trunks
from worldbake_pipeline.terrain.hydrology.channels.reaches import ESTUARY_CUT
from worldbake_pipeline.terrain.hydrology.graph import reachable
from worldbake_pipeline.terrain.hydrology.river_table import SECONDS_A_YEAR


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lowland")  # shared, so that a landscape is made once
    return lambda preset, **keys: prepared(
        preset, folder, {"size": 1024} | {k.replace("_", ".", 1): v for k, v in keys.items()}
    )


def network_of(plan):
    return load_trunks(plan).network


def test_waves_turn_a_birds_foot_into_an_arc_of_the_same_area(plan):
    def shore_and_area(waves):
        made = plan("island", deltas_waves=waves, deltas_count=1, deltas_size=2.5)
        new = (maps_of(made, made.window, ("base",))["base"] >= 0) & sea
        labels, _ = ndimage.label(new)
        plain = labels == np.argmax(np.bincount(labels[new]))
        return (ndimage.binary_dilation(plain) & sea & ~plain).sum(), new.sum(), labels.max()

    none = plan("island", deltas_count=0)
    sea = maps_of(none, none.window, ("base",))["base"] < 0
    (foot, foot_area, _), (arc, arc_area, pieces) = shore_and_area(0), shore_and_area(1)
    assert foot > 1.8 * arc
    assert foot_area == pytest.approx(arc_area, rel=0.15)
    assert pieces > 1, "bars stand off the shore"


def test_a_delta_has_levees_above_its_marsh_and_channels_that_rejoin(plan):
    made = plan("delta", deltas_waves=0.4, deltas_count=1, landscape_relief=50)
    network = network_of(made)
    x, z = int(network.deltas["x"][0]), int(network.deltas["z"][0])
    maps = maps_of(made, made.window, ("height", "water_kind", "biome"))
    plain = (network.built.repeat(2, 0).repeat(2, 1) > 1.5) & (maps["water_kind"] == 0)
    aside = ndimage.distance_transform_edt(maps["water_kind"] != 3)
    assert maps["height"][plain & (aside < 4)].mean() > maps["height"][plain & (aside > 12)].mean() + 0.3
    assert (maps["biome"][plain] == list(made.recipe.life.biomes).index("wetland")).mean() > 0.3
    rivers = network.rivers
    below = reachable(rivers["edges"], np.hypot(rivers["x"] - x, rivers["z"] - z) < 1.5)
    assert (np.bincount(rivers["edges"][below[rivers["edges"][:, 0]], 1]) > 1).sum() >= 2


@pytest.mark.parametrize("seed", [1, 2, 3, 4])
def test_the_largest_river_gets_a_delta(plan, seed):
    network = network_of(plan("island", seed=seed))
    rivers, deltas = network.rivers, network.deltas
    mouth = np.argmax(rivers["discharge"])
    assert np.hypot(deltas["x"] - rivers["x"][mouth], deltas["z"] - rivers["z"][mouth]).min() < np.sqrt(
        deltas["area"].max()
    )


def test_a_lake_may_have_several_deltas(plan):
    lake = {"kind": "lake", "at": [512, 512], "radius": 170}
    lakes = network_of(plan("island", landscape_land=1, features=[lake], deltas_count=8)).deltas["lake"]
    assert np.bincount(lakes[lakes >= 0]).max() >= 2


def test_what_a_lake_loses_comes_off_its_river(plan):
    wet, dry = (network_of(plan("island", climate_evaporation=loss, deltas_count=0)) for loss in (0, 900))
    lake = np.argmax(wet.lakes["area"] * (wet.lakes["outlet"] >= 0))
    before, after = (network.rivers["discharge"][network.lakes["outlet"][lake]] for network in (wet, dry))
    own, of_all = (0.9 * area / SECONDS_A_YEAR for area in (wet.lakes["area"][lake], wet.lakes["area"].sum()))
    assert 0.98 * own <= before - after <= 1.02 * of_all


def test_oxbows_are_curved_and_lie_apart_from_their_rivers_at_about_their_level(plan):
    count = len(network_of(plan("delta", rivers_oxbows=0, landscape_relief=50)).lakes["x"])
    made = plan("delta", rivers_oxbows=2, landscape_relief=50)
    lakes, maps = network_of(made).lakes, maps_of(made, made.window, ("water_kind", "water_surface"))
    assert len(lakes["x"]) >= count + 3
    labels, fills = ndimage.label(maps["water_kind"] == 2, np.ones((3, 3)))[0], []
    apart, nearest = ndimage.distance_transform_edt(maps["water_kind"] != 3, return_indices=True)
    for x, z, level in list(zip(lakes["x"], lakes["z"], lakes["level"], strict=True))[count:]:
        lake = labels == labels[z, x]
        fills.append(lake.sum() / ConvexHull(np.argwhere(lake)).volume)
        assert apart[lake].min() > 2
        assert np.abs(maps["water_surface"][*nearest[:, lake]] - level).min() < ESTUARY_CUT
    assert np.median(fills) < 0.75, "a straight or round lake would fill its hull"


def test_marsh_widens_with_its_key(plan):
    none, usual, wide = (
        load_environment(
            plan("delta", ground_marsh=m, deltas_count=0, rivers_oxbows=0, landscape_relief=50)
        ).marsh.sum()
        for m in (0, 1, 3)
    )
    assert none == 0 < usual < wide / 1.2
