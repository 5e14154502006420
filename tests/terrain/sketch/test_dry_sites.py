"""Streams and springs go around sites. `python -m tests.terrain.sketch.test_dry_sites N` tries N more worlds."""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from tests.support import SMALL, assert_same_world, write_geotiff
from worldbake import InputError, bake
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, OTHER, RIVER

REACH = 96  # cells beyond a site's edge that it may change, as docs/features.md states it


def sites_on_brooks(world, count, seed=0):
    """Sites of many sizes, each on a brook and clear of shores, wide rivers and deltas."""
    rivers, kind, random, sites = world.rivers, world.read("water_kind"), np.random.default_rng(seed), []
    x, z = (np.rint(rivers[axis]).astype(int) for axis in "xz")
    stays = (kind != DRY) & (kind != RIVER)
    large = (rivers["width"] > 5 * world.cell_size) | (np.bincount(rivers["edges"][:, 0], minlength=x.size) > 1)
    stays[z[large], x[large]] = True
    room = ndimage.distance_transform_edt(~stays)[z, x]
    for node in random.permutation(x.size):
        at, radius = np.array([x[node], z[node]]), int(random.integers(6, 30))
        is_apart = all(np.hypot(*(at - site["at"])) > radius + site["radius"] + 20 for site in sites)
        if room[node] > radius + 12 and is_apart and len(sites) < count:
            sites.append({"kind": "site", "at": at.tolist(), "radius": radius})
    return sites


def beyond(sites, x, z):
    """Cells from the nearest site's edge."""
    return np.min([np.hypot(x - site["at"][0], z - site["at"][1]) - site["radius"] for site in sites], axis=0)


def cells_beyond(sites, world):
    return beyond(sites, *np.indices(world.size[::-1])[::-1])


@pytest.fixture(scope="module")
def diverted(island, tmp_path_factory):
    folder, sites = shutil.copytree(island.path, tmp_path_factory.mktemp("dry") / "world"), sites_on_brooks(island, 5)
    return bake("island", folder, overrides=SMALL | {"features": sites}), sites


def test_small_streams_go_around_sites(island, diverted):
    world, sites = diverted
    apart, before, after = cells_beyond(sites, world), island.read("water_kind"), world.read("water_kind")
    assert len(sites) >= 3 and (before[apart <= 0] == RIVER).sum() > 100
    assert not after[apart <= 2].any()
    assert ((after == RIVER) & (before == DRY)).sum() > 50, "some have new courses"
    assert check_world(world.path) == []  # so the table has those too, they fall all the way, and they are at rest


def test_nothing_beyond_their_reach_changes(island, diverted):
    world, sites = diverted
    far = cells_beyond(sites, world) > REACH
    for name in ("height", "water_surface", "current", "splat", "plants"):
        assert world.read(name)[far].tobytes() == island.read(name)[far].tobytes(), name

    def far_edges(rivers):
        nodes = np.column_stack([rivers[name] for name in ("x", "z", "surface", "width", "discharge")])
        edges = rivers["edges"][beyond(sites, rivers["x"], rivers["z"])[rivers["edges"][:, 0]] > 40]
        return np.unique(nodes[edges].reshape(-1, 10), axis=0)

    assert np.array_equal(far_edges(world.rivers), far_edges(island.rivers))
    outlets = world.lakes["outlet"]
    assert np.array_equal(world.rivers["lake"][outlets[outlets >= 0]], np.flatnonzero(island.lakes["outlet"] >= 0))


@pytest.mark.slow
def test_a_rebake_equals_a_fresh_bake_in_other_regions(diverted, tmp_path):
    world, sites = diverted
    keys = SMALL | {"features": sites, "region_size": 512}
    assert_same_world(bake("island", tmp_path / "world", overrides=keys), world)


@pytest.mark.slow
@pytest.mark.parametrize("fluid", ["molten", "water"])
def test_a_springs_fluid_stays_off_a_site_in_its_way(fluid, tmp_path):
    z, x = np.mgrid[:96, :96]
    ground = write_geotiff(tmp_path / "a.tif", (60 - 0.4 * z + 0.25 * np.abs(x - 48)).astype("f4"), 1.0)
    spring = {"fluid": fluid, "at": [48, 8], "radius": 2, "stream": 80}
    recipe = {"landscape": {"file": ground}, "rivers": {"catchment": 20_000}, "fluids": {"springs": [spring]}}
    with bake(recipe, tmp_path / "world") as world:
        sites = [{"kind": "site", "at": [48, 48], "radius": 12}]
        assert (world.read("water_kind")[cells_beyond(sites, world) <= 0] == OTHER).sum() > 20
    with bake(recipe | {"features": sites}, tmp_path / "world") as world:
        apart, flooded = cells_beyond(sites, world), world.read("water_kind") == OTHER
        assert flooded[apart < 6].sum() > 20
        assert not flooded[apart <= 0].any()
    assert check_world(tmp_path / "world") == []
    with pytest.raises(InputError, match=r"fluids.springs.0.at: .* is on a site"):
        bake(recipe | {"features": [sites[0] | {"at": spring["at"]}]}, tmp_path / "world")


if __name__ == "__main__":
    for seed in range(int(sys.argv[1])):
        keys = {"seed": seed, "size": 640, "cell_size": 1 << seed % 4, "voxels": {"bare": True}}
        with tempfile.TemporaryDirectory() as folder:
            sites = sites_on_brooks(bake("island", folder, overrides=keys), 12, seed)
            world = bake("island", folder, overrides=keys | {"features": sites})
            wet = sum(world.read("water_kind")[cells_beyond([site], world) <= 0].any() for site in sites)
            print(f"seed {seed}: {wet} of {len(sites)} sites are wet", *check_world(Path(folder)), flush=True)
