"""The showcase at its real size."""

import os

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from benchmarks.boating import main_course, voyage, window_around
from benchmarks.realism import measure
from tests.export.luanti_server import ServerRun
from worldbake import bake, draft, export
from worldbake_pipeline.terrain.hydrology.channels import channel_forms as forms
from worldbake_pipeline.terrain.hydrology.river_table import SECONDS_A_YEAR
from worldbake_pipeline.voxels.columns import column_tops
from worldbake_pipeline.voxels.scale import world_scale

pytestmark = pytest.mark.slow

SEEDS = range(1, 6)
# The share of the largest river that runs in the real server, up to its middle. All of the lower half takes a minute.
SERVED = 0.5 if os.environ.get("WORLDBAKE_TEST_WHOLE_RIVER") else 0.08


@pytest.fixture(scope="module")
def islands(tmp_path_factory):
    return {
        seed: bake("island", tmp_path_factory.mktemp("island"), overrides={"seed": seed, "voxels.bare": seed > 1})
        for seed in SEEDS
    }


@pytest.fixture(params=SEEDS)
def world(islands, request):
    return islands[request.param]


def test_it_has_land_mountains_and_rain(world):
    kind = world.read("water_kind")
    assert world.size == (2048, 2048)
    assert (kind == 0).mean() >= 0.35
    assert world.read("height").max() / world.block_height > 100
    assert world.block_height == world.cell_size
    assert world.summary["droplets"] >= (kind != 1).sum() / 4


def test_the_edge_cuts_no_coast(world):
    kind = world.read("water_kind")
    kind[8:-8, 8:-8] = 1
    assert (kind == 1).all()


def test_it_has_lakes_high_and_low_that_match_their_table(world):
    lakes, rivers, kind, surface = world.lakes, world.rivers, world.read("water_kind"), world.read("water_surface")
    assert lakes["level"].min() < 10 < 30 < lakes["level"].max()
    assert np.array_equal(surface[lakes["z"], lakes["x"]], lakes["level"])
    water = (kind == 2) & (surface == lakes["level"][0])
    depths = surface[water] - world.read("height")[water]
    assert lakes["area"][0] == pytest.approx(water.sum(), rel=0.08)
    assert lakes["volume"][0] == pytest.approx(depths.sum(), rel=0.1)
    assert lakes["depth"][0] == pytest.approx(depths.max(), abs=1.5)
    large = np.flatnonzero((lakes["area"] > 1000) & ((lakes["inlets"] > 0) | (lakes["depth"] > 3)))  # not oxbows
    assert np.array_equal(rivers["lake"][lakes["outlet"][large]], large)
    assert lakes["inlets"].sum() > 3


def test_deltas_split_their_river_among_separate_mouths(world):
    deltas, rivers, kind = world.deltas, world.rivers, world.read("water_kind")
    upper, lower = rivers["edges"].T
    assert len(deltas["area"]) >= 1
    for x, z, mouths in zip(deltas["x"], deltas["z"], deltas["mouths"], strict=True):
        apex = np.argmin(np.hypot(rivers["x"] - x, rivers["z"] - z))
        reached = np.arange(len(rivers["x"])) == apex
        while not reached[lower[reached[upper]]].all():
            reached[lower[reached[upper]]] = True
        ends = np.setdiff1d(np.flatnonzero(reached), upper)
        assert len(ends) == mouths >= 2
        assert np.isin(
            kind[np.rint(rivers["z"][ends]).astype(int), np.rint(rivers["x"][ends]).astype(int)], (1, 2)
        ).all()
        assert rivers["discharge"][ends].sum() >= 0.999 * rivers["discharge"][apex]
        assert rivers["discharge"][ends].max() < 0.9 * rivers["discharge"][ends].sum()
    at_sea = deltas["lake"] < 0
    land_per_sediment = deltas["area"][at_sea] / deltas["sediment"][at_sea]
    # The first is the largest river's, which is built smaller if its bay has no room.
    assert land_per_sediment[1:] == pytest.approx(land_per_sediment.max(), rel=0.05)


def test_discharge_balances_and_sets_width_depth_and_order(world):
    rivers = world.rivers
    upper, lower = rivers["edges"].T
    flow, count = rivers["discharge"].astype(np.float64), len(rivers["x"])
    leaving, arriving = np.bincount(upper, minlength=count), np.bincount(lower, minlength=count)
    plain = leaving[upper] == 1
    inflow = np.bincount(lower[plain], flow[upper[plain]], count)
    assert (flow >= inflow * 0.99999).all(), "no water is lost"
    junctions = (arriving > 1) & (rivers["lake"] < 0) & (rivers["surface"] > 0)
    assert junctions.sum() > 30
    assert np.median(flow[junctions] / inflow[junctions]) < 1.002, "all that a junction adds is the land beside it"
    forks = np.setdiff1d(
        np.flatnonzero(leaving > 1), upper[arriving[lower] > 1]
    )  # whose branches nothing joins at once
    assert np.bincount(upper, flow[lower], count)[forks] == pytest.approx(flow[forks], rel=1e-4)
    grown = flow > 4 * np.median(flow[(arriving == 0) & (rivers["lake"] < 0)])  # a stream's head is smaller still
    share = (rivers["width"] / (world.recipe["rivers"]["width"] * np.sqrt(flow * SECONDS_A_YEAR / 1e6)))[grown]
    for half in np.array_split(share[np.argsort(flow[grown])], 2):
        assert np.median(half) == pytest.approx(1.05, abs=0.15), "width follows the root of the discharge"
    assert np.percentile(share, 90) > 1.5 * np.percentile(share, 10), "and varies about that"
    assert np.corrcoef(np.log(flow[grown]), np.log(rivers["depth"][grown]))[0, 1] > 0.7
    assert (rivers["order"][lower] >= rivers["order"][upper]).all()
    assert (rivers["order"][(arriving == 0) & (rivers["lake"] < 0)] == 1).mean() > 0.9
    assert rivers["order"].max() >= 3


def test_the_drainage_measures_like_a_real_one(world):
    assert 0.50 <= world.summary["hack_exponent"] <= 0.62
    assert 0.35 <= world.summary["concavity"] <= 0.60
    assert 3 <= world.summary["bifurcation_ratio"] <= 5


def test_it_has_the_valleys_of_real_ground_and_no_more_pits(world):
    figures = measure([(world.read("height"), world.read("water_kind") == 0)], 0)
    assert figures.valleys >= 0.07 and figures.turning >= 24 and figures.pits <= 5.7


def test_rivers_have_no_liking_for_the_grid(world):
    rivers = world.rivers
    upper, lower = rivers["edges"].T
    points, below = rivers["x"] + 1j * rivers["z"], np.arange(len(rivers["x"]))
    below[upper] = lower
    ends = upper
    for _ in range(12):
        ends = np.where(np.abs(points[ends] - points[upper]) < 8, below[ends], ends)
    chords, lengths = points[ends] - points[upper], np.abs(points[lower] - points[upper])
    aligned = np.abs((np.angle(chords, deg=True) + 22.5) % 45 - 22.5) < 4.5
    assert np.average(aligned[np.abs(chords) >= 8], weights=lengths[np.abs(chords) >= 8]) < 0.26


def test_the_current_runs_down_the_rivers_and_mountains_have_falls(islands):
    rivers, current = islands[1].rivers, islands[1].read("current").astype(float) - 128
    upper, lower = rivers["edges"].T
    flow = current[np.rint(rivers["z"][upper]).astype(int), np.rint(rivers["x"][upper]).astype(int)]
    along = flow[:, 0] * (rivers["x"][lower] - rivers["x"][upper]) + flow[:, 1] * (
        rivers["z"][lower] - rivers["z"][upper]
    )
    assert (along > 0).mean() > 0.99
    assert not current[islands[1].read("water_kind") == 0].any()
    assert (rivers["surface"][upper] - rivers["surface"][lower] >= 2.5).sum() > 20


def test_the_lower_half_of_the_largest_river_can_be_swum_and_boated(world):
    trip = voyage(world)
    assert trip.deep > trip.length / 2 and trip.narrowest >= 6
    assert trip.level > 300, "a boat meets no step for so many cells from the sea"


def test_rivers_have_every_form_and_pools_are_deeper_than_riffles(islands):
    form, width, depth = (
        np.concatenate([one.rivers[name] for one in islands.values()]) for name in ("form", "width", "depth")
    )
    assert (np.bincount(form, minlength=forms.BRAID + 1) > 20).all()
    pool, riffle = (np.median(depth[(form == one) & (width > 6) & (width < 10)]) for one in (forms.POOL, forms.RIFFLE))
    assert 1.5 < pool / riffle < 3


def test_rivers_divide_around_islands_of_dry_land(islands):
    found = 0
    for world in islands.values():
        kind = world.read("water_kind")
        is_river = (kind == 3) & (world.read("water_surface") > 0.5)  # above the deltas
        enclosed = ndimage.label(ndimage.binary_fill_holes(is_river) & (kind == 0))[0]
        found += (np.bincount(enclosed.ravel())[1:] > 30).sum()
    assert found >= 2 * len(islands)


def test_brooks_run_on_their_valleys_floors_and_not_in_grooves(world):
    rivers, height = world.rivers, world.read("height")
    is_gentle_brook = (rivers["width"] < 3) & (rivers["form"] < forms.RAPIDS)  # a steep one has its notch
    upper, lower = rivers["edges"][is_gentle_brook[rivers["edges"][:, 0]]].T
    points = (rivers["x"] + 1j * rivers["z"]).astype(complex)
    banks = (points[upper] + side * np.sign(points[lower] - points[upper]) for side in (4j, -4j))
    sunk = np.minimum(*(height[*np.rint([bank.imag, bank.real]).astype(int)] for bank in banks))
    assert 0 < np.median(sunk - rivers["surface"][upper]) < 0.3
    assert np.percentile(sunk - rivers["surface"][upper], 85) < 1


def test_a_fall_drops_from_its_lip_into_a_pool(world):
    rivers, (upper, lower) = world.rivers, world.rivers["edges"].T
    lip, pool = (ends[rivers["form"][upper] == forms.FALL] for ends in (upper, lower))
    drop, cells = (
        rivers["surface"][lip] - rivers["surface"][pool],
        np.rint([rivers["z"][pool], rivers["x"][pool]]).astype(int),
    )
    depth = (world.read("water_surface") - world.read("height"))[*cells]
    assert lip.size >= 5 and drop.min() >= 3 and drop.max() > 8
    assert 0.3 < np.median(depth / drop) < 0.7


def test_bars_of_sand_or_gravel_lie_inside_the_bends(islands):
    rivers, sediments = islands[1].rivers, islands[1].read("splat2")
    upper, lower = rivers["edges"][
        (rivers["bar"] > 4)[rivers["edges"][:, 0]] & (rivers["bend"] != 0)[rivers["edges"][:, 0]]
    ].T
    points = rivers["x"] + 1j * rivers["z"]
    inward = 1j * np.sign((points[lower] - points[upper]).astype(complex)) * np.sign(rivers["bend"][upper])
    banks = (points[upper] + side * inward * (rivers["width"][upper] / 2 + 2) for side in (1, -1))
    inner, outer = (
        sediments[*np.rint([bank.imag, bank.real]).astype(int)][:, 0:3:2].max(axis=1) > 127 for bank in banks
    )
    assert inner.size > 50 and inner.mean() > 0.8 and outer.mean() < 0.3


@pytest.mark.parametrize("place", ["largest river", "greatest fall"])
def test_the_rivers_are_at_rest_in_the_real_server_and_no_bank_is_clay(islands, place, tmp_path):
    world, rivers, (upper, lower) = islands[1], islands[1].rivers, islands[1].rivers["edges"].T
    course, along = main_course(world)
    power = (
        (rivers["surface"][upper] - rivers["surface"][lower])
        * rivers["width"][upper]
        * (rivers["form"][upper] == forms.FALL)
    )
    reach = course[(along <= along[-1] / 2) & (along >= (0.5 - SERVED) * along[-1])]
    window = window_around(world, reach if place == "largest river" else upper[[power.argmax()]], 24)
    served = ServerRun(export(world, "luanti", tmp_path / "export", window=window), tmp_path, steps=20, wake=True)
    assert served.transformed == 0 and served.same("nodes", "nodes_after") and served.same("param2", "param2_after")
    nodes, (ground, _) = (
        served.read("nodes"),
        column_tops(world_scale(world.manifest), *(world.read(name, *window) for name in ("height", "water_surface"))),
    )
    if place == "greatest fall":
        assert served.matching(nodes, "default:river_water_flowing").sum(axis=0).max() >= 5
    banks = ndimage.binary_dilation(world.read("water_kind", *window) == 3, iterations=6)
    assert not (np.take_along_axis(nodes, ground[None], 0)[0][banks] == served.ids.get("default:clay", -1)).any()


def test_every_block_of_the_strata_appears(islands):
    world, seen = islands[1], set()
    for z in range(0, 2048, 128):
        seen |= set(np.flatnonzero(np.bincount(world.read("blocks", 0, z, depth=4).ravel())))
    wanted = {"bedrock", "deepslate", "stone", "dirt", "grass", "sand", "gravel", "mud", "snow", "water"}
    assert wanted <= {world.palette[block] for block in seen}


def test_a_draft_shows_the_same_coast_and_rivers(islands, tmp_path):
    picture = np.array(Image.open(draft("island", tmp_path))).astype(int)
    assert not (tmp_path / "world.json").exists()
    blue, kind = picture[..., 2] > picture[..., 0] + 50, islands[1].read("water_kind", step=2)
    assert (blue == (kind > 0)).mean() > 0.985
    assert ndimage.binary_dilation(blue)[kind == 3].mean() > 0.95
    white, snow = picture.min(axis=2) > 200, islands[1].read("splat", step=2)[..., 3] > 127
    assert np.corrcoef(white[kind == 0], snow[kind == 0])[0, 1] > 0.4
    reused = {}
    bake("island", tmp_path, progress=lambda progress: reused.update({progress.stage: progress.reused}))
    assert reused["landscape"] == reused["rivers"] == 1


def test_it_has_many_biomes_level_ground_and_beaches(islands):
    world = islands[1]
    kind, biome, ground = world.read("water_kind"), world.read("biome"), np.rint(world.read("height")).astype(np.int16)
    assert (np.bincount(biome[kind == 0]) >= 0.01 * (kind == 0).sum()).sum() >= 5
    level = ndimage.maximum_filter(ground, 16) - ndimage.minimum_filter(ground, 16) <= 2
    assert (level & (ndimage.maximum_filter(kind, 16) == 0)).sum() >= 0.1 * (kind == 0).sum()
    beach = np.isin(biome, [world.biomes.index(name) for name in ("beach", "palm_beach")])
    assert ndimage.binary_erosion(beach, iterations=5).sum() > 5000, "some beaches are over ten cells wide"
    assert sum((world.path / region.file).stat().st_size for region in world.manifest.regions) <= 20 * kind.size
