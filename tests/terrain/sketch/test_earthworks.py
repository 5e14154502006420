"""Sites, mounds, roads and zones, on the island that the other tests share."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from tests.support import SMALL, assert_same_world, write_geotiff
from tests.terrain.sketch.drawing import measure, unwalked
from worldbake import InputError, bake, draft, export, open_world, run_weather
from worldbake_pipeline.bake.steps.evaluator import StepEvaluator
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.store.format.layers import VOXEL_LAYERS
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, ROAD, SITE
from worldbake_pipeline.voxels.scale import world_scale

# Cells beyond a feature's edge that it may change, as docs/features.md states it.
REACH = 96


def rebaked(world, *features):
    return bake("island", world.path, overrides=SMALL | {"features": features})


@pytest.fixture(scope="module")
def places(island):
    """The driest spot, the summit, a spot by the sea, and two dry points with the widest river between them."""
    kind, rivers = island.read("water_kind"), island.rivers
    room = ndimage.distance_transform_edt(kind == 0)
    inland = ndimage.distance_transform_edt((kind == 0) | (kind == 3))[rivers["z"].astype(int), rivers["x"].astype(int)]
    node, (z, x) = np.argmax(rivers["width"] * (inland > 40)), np.nonzero(room > 4)
    river = np.array([rivers["x"][node], rivers["z"][node]])
    onward = rivers["edges"][rivers["edges"][:, 0] == node][0, 1]
    along = np.array([rivers["x"][onward], rivers["z"][onward]]) - river
    across = 30 * along[::-1] * (1, -1) / np.hypot(*along)
    banks = [np.argmin(np.hypot(x - end[0], z - end[1])) for end in (river + across, river - across)]

    def highest(field):
        return [int(at) for at in np.unravel_index(field.argmax(), field.shape)[::-1]]

    return {
        "dry": highest(room),
        "summit": highest(island.read("height")),
        "shore": highest(-np.abs(ndimage.distance_transform_edt(kind != 1) - 10) + 1e-3 * room),
        "banks": [[int(x[bank]), int(z[bank])] for bank in banks],
    }


@pytest.fixture(scope="module")
def town(island, places, tmp_path_factory):
    x, z = places["summit"]
    features = [
        {"kind": "site", "name": "Town", "at": places["dry"], "radius": 18},
        {"kind": "road", "path": [places["dry"], places["banks"][0]], "routed": True, "grade": 0.1},
        {"kind": "road", "path": places["banks"], "width": 6, "grade": 0.2},
        {
            "kind": "zone",
            "outline": [[x - 60, z - 60], [x + 60, z - 60], [x + 60, z + 60], [x - 60, z + 60]],
            "biome": "desert",
        },
        {"kind": "zone", "outline": [[0, 0], [200, 0], [200, 466], [0, 466]], "material": "snow", "plants": False},
    ]
    folder = shutil.copytree(island.path, tmp_path_factory.mktemp("town") / "world")
    return bake("island", folder, overrides=SMALL | {"features": features})


def test_a_site_is_level_and_roads_keep_their_grade(town):
    figures = measure(town)
    assert figures.pop("road's steepest over its grade") <= 1
    assert not any(figures.values()), figures
    assert check_world(town.path) == []


def test_no_water_moves(island, town):
    for name in ("water_surface", "water_kind", "current"):
        assert town.read(name).tobytes() == island.read(name).tobytes()


def test_nothing_stands_on_or_hangs_over_what_is_built_and_bridges_have_decks(town):
    built, blocks = town.read("drawn")[..., 0], town.read("blocks")
    kinds = np.array([town.block_kinds[name] for name in town.palette])
    above = np.arange(len(blocks))[:, None, None] >= world_scale(town.manifest).top_blocks(town.read("height"))
    paved = blocks[above & np.isin(built, (SITE, ROAD))]  # caves have plants of their own
    assert not np.isin(kinds[paved], ("wood", "leaves", "plant")).any()
    assert not town.read("cave_mouth")[built >= SITE].any()
    tops = len(blocks) - 1 - (blocks[::-1] > 0).argmax(axis=0)
    top_blocks = np.take_along_axis(blocks, tops[None], 0)[0]
    assert {town.palette[block] for block in set(top_blocks[built == ROAD])} == {"gravel", "slab"}
    assert (built == BRIDGE).sum() > 10
    assert set(kinds[top_blocks[built == BRIDGE]]) == {"built"}
    assert not any(unwalked(town))


def test_zones_set_the_biome_the_material_and_the_plants(town, places):
    (x, z), dry = places["summit"], (town.read("water_kind") == 0) & (town.read("drawn")[..., 0] == 0)
    desert, snow = np.zeros_like(dry), np.zeros_like(dry)
    desert[z - 40 : z + 40, max(x - 40, 256) : x + 40] = snow[:, :150] = True
    assert set(town.read("biome")[desert & dry]) == {town.biomes.index("desert")}
    assert not town.read("splat")[desert & dry, 3].any()  # though it lies on the summit
    assert (snow & dry).sum() > 1000
    assert (town.read("splat")[snow & dry, 3] == 255).all()
    assert not town.read("plants")[snow & dry].any()


def test_a_zones_border_leaves_its_outline_and_follows_the_ground(island, town):
    snowy, dry = town.read("drawn")[..., 1] == 4, town.read("water_kind") == 0
    band, height = dry & (np.abs(np.arange(town.size[0]) - 200) < 20), island.read("height")
    assert snowy[:, 215:][dry[:, 215:]].any() and not snowy[:, :185][dry[:, :185]].all()
    relief = height - ndimage.gaussian_filter(height, 10)
    assert snowy[band & (relief < -1)].mean() > snowy[band & (relief > 1)].mean() + 0.15


@pytest.mark.slow
def test_later_weather_keeps_what_is_drawn(town, tmp_path):
    run_weather(folder := shutil.copytree(town.path, tmp_path / "world"), sky="rain", steps=6)
    assert check_world(folder) == []
    with open_world(folder) as later:
        drawn = later.read("drawn")
        assert later.revision > town.revision
        assert not later.read("plants")[drawn[..., 2] == 255].any()
        assert (later.read("splat2")[drawn[..., 0] == ROAD, 2] == 255).all()


@pytest.mark.slow
def test_exported_features_bake_the_same_world_in_other_regions(town, tmp_path):
    folder = export(town, "geotiff", tmp_path / "out")
    written = json.loads((folder / "features.geojson").read_text())["features"]
    x, z = town.recipe["features"][0]["at"]
    assert written[0]["properties"]["built"]["height"] == pytest.approx(town.read("height")[int(z), int(x)], abs=1e-3)
    overrides = SMALL | {"region_size": 512, "features": [{"file": folder / "features.geojson"}]}
    assert_same_world(bake("island", tmp_path / "world", overrides=overrides), town)


@pytest.mark.slow
def test_moving_one_changes_and_rebakes_only_what_is_near(island_copy, places, monkeypatch):
    mound = {"kind": "mound", "radius": 20, "height": 12}
    before = rebaked(island_copy, mound | {"at": [130, 130]})
    layers = {name: before.read(name) for name in before.layers}
    ran, compute = set(), StepEvaluator.compute
    monkeypatch.setattr(
        StepEvaluator, "compute", lambda self, row: ran.add((row.name, *self.region[:2])) or compute(self, row)
    )
    after = rebaked(before, mound | {"at": [140, 135]})
    assert {step[1:] for step in ran if step[0] == "strata"} == {(0, 0)}
    assert not any(step[0] == "erode" for step in ran)
    z, x = np.indices(layers["height"].shape)
    far = np.hypot(x - 135, z - 132) > 26 + REACH
    for name, values in layers.items():
        cells = (slice(None), far) if name in VOXEL_LAYERS else far
        assert after.read(name)[cells].tobytes() == values[cells].tobytes(), name
    assert (after.read("height") != layers["height"]).any()


@pytest.mark.slow
def test_a_mound_adds_its_height_and_a_stamp_its_shape(island, island_copy, places, tmp_path):
    x, z = places["dry"]
    Image.fromarray(np.uint8([[255, 255, 0, 0]] * 4).repeat(8, 0).repeat(8, 1)).save(stamp := tmp_path / "stamp.png")
    features = (
        {"kind": "mound", "at": [x, z], "radius": 12, "height": -6, "file": stamp},
        {"kind": "mound", "at": [x, z - 20], "radius": 5, "height": 9},
    )
    change = rebaked(island_copy, *features).read("height") - island.read("height")
    assert change[z - 20, x] == pytest.approx(9, abs=1e-3)
    assert change[z + 8, x - 6 : x + 7 : 12] == pytest.approx([-6, 0], abs=0.05)


@pytest.mark.slow
def test_a_shore_stays_under_a_site_with_a_warning(island, island_copy, places, caplog):
    world = rebaked(island_copy, {"kind": "site", "name": "Mill", "at": places["shore"], "radius": 16})
    assert 'cells of the site "Mill"' in caplog.text
    assert np.array_equal(world.read("water_kind") == 1, island.read("water_kind") == 1)
    assert measure(world)["site's metres from level"] < 0.25
    assert check_world(world.path) == []


@pytest.mark.slow
def test_what_cannot_be_built_is_named_and_the_world_stays(island_copy, places):
    (x, z), revision = places["dry"], island_copy.revision
    sites = [{"kind": "site", "at": [x + side, z], "radius": 4, "height": 20 + side} for side in (-10, 10)]
    for features, words in (
        ([{"kind": "site", "at": [8, 8], "radius": 6}], r"the site at \[8, 8\] lies mostly in water"),
        ([{"kind": "site", "at": places["shore"], "radius": 16, "height": -3}], "under the water beside it"),
        ([{"kind": "mound", "at": [x, z], "radius": 9, "height": 900}], "the mound at .* Raise voxels.height"),
        ([{"kind": "mound", "at": [x, z], "radius": 9, "height": -900}], "the mound at .* Raise sea_level"),
        ([*sites, {"kind": "road", "path": [site["at"] for site in sites]}], "the road at .* cannot meet the site"),
        ([site | {"radius": 12} for site in sites], "overlaps the site"),
    ):
        with pytest.raises(InputError, match=words):
            rebaked(island_copy, *features)
    assert json.loads((island_copy.path / "world.json").read_text())["revision"] == revision


@pytest.mark.slow
def test_earthworks_apply_to_an_elevation_file_with_a_zone_from_a_mask(tmp_path):
    z, x = np.mgrid[:200, :300]
    hills = write_geotiff(
        tmp_path / "hills.tif", (900 + 4 * z + 90 * np.sin(x / 23) * np.cos(z / 31)).astype("f4"), 30.0
    )
    Image.fromarray(np.uint8(255 * (x < 100))).save(mask := tmp_path / "mask.png")
    features = [
        {"kind": "road", "path": [[120, 20], [280, 180]], "routed": True, "width": 2, "grade": 0.08},
        {"kind": "zone", "mask": {"file": mask, "invert": True}, "biome": "savanna"},
    ]
    world = bake(hills, tmp_path / "world", overrides={"features": features})
    savanna = (world.read("biome") == world.biomes.index("savanna"))[world.read("water_kind") == 0]
    assert (savanna == (x >= 100)[world.read("water_kind") == 0]).mean() > 0.98
    assert measure(world)["road's steepest over its grade"] <= 1
    assert check_world(world.path) == []


def test_the_draft_shows_earthworks(town, island_copy):
    plain, drawn = (
        np.asarray(Image.open(draft("island", island_copy.path, overrides=SMALL | {"features": features})))
        for features in ([], town.recipe["features"])
    )
    assert (plain != drawn).any(axis=2)[town.read("drawn")[::2, ::2, 0] == ROAD].mean() > 0.9
