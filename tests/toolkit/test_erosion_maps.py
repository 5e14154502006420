import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.transform import Affine
from scipy import ndimage

from worldbake import ErosionMaps, InputError, NotBakedError, bake, export, grow, open_world
from worldbake_pipeline.base.bundled import bundled_table
from worldbake_pipeline.grids import shape_measures
from worldbake_pipeline.grids.flow_routing import drained_cells, route
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, LAKE, RIVER, SEA
from worldbake_pipeline.toolkit.erosion_maps.drained_area import JITTER, ROUTING_REACH, Catchments
from worldbake_pipeline.toolkit.erosion_maps.floodplains import Floodplains
from worldbake_pipeline.voxels.scale import world_scale

RELEASES = Path(__file__).parents[1] / "store" / "releases"
NAMES = ("wear", "deposition", "drained_area", "rock", "curvature", "occlusion")


@pytest.fixture(scope="module")
def maps(island):
    erosion = ErosionMaps(island)
    assert erosion.names == NAMES and not erosion.unknown
    return {name: erosion.read(name) for name in NAMES}


def sidecar(folder):
    return json.loads((folder / "worldbake-export.json").read_text())


def test_a_dome_has_the_curvature_of_its_radius():
    z, x = np.mgrid[-20:21, -20:21]
    dome = (np.sqrt(80**2 - x**2 - z**2) - 80).astype(np.float32)
    assert shape_measures.curvature(dome)[16, 16] == pytest.approx(1 / 80, rel=0.01)
    assert shape_measures.curvature(-dome)[16, 16] == pytest.approx(-1 / 80, rel=0.01)
    assert np.abs(shape_measures.curvature((0.5 * x - 2 * z).astype(np.float32))).max() < 1e-5


@pytest.mark.parametrize("degrees", [0, 20, 45, 70])
def test_a_slope_a_valley_and_a_crater_see_the_sky_that_geometry_gives(degrees):
    (z, x), angle = np.mgrid[-128:129, -128:129], np.radians(degrees)
    across = 0.8 * x + 0.6 * z
    forms = [(across, (1 + np.cos(angle)) / 2), (abs(across), np.cos(angle)), (np.hypot(x, z), np.cos(angle) ** 2)]
    for form, sky in forms:
        assert shape_measures.occlusion((form * np.tan(angle)).astype(np.float32)).item() == pytest.approx(
            sky, abs=0.02
        )
    assert shape_measures.occlusion(-np.hypot(x, z).astype(np.float32)).item() == pytest.approx(1)


def test_a_dry_valley_keeps_its_area_from_far_outside_the_window():
    z, x = np.indices((200, 1200))
    ground = (0.5 * abs(z - 100 - 30 * np.sin(x / 90)) - 0.02 * x).astype(np.float32)
    dry, whole, window = np.zeros(ground.shape, np.uint8), Window(0, 0, 1200, 200), Window(800, 0, 400, 200)
    no_rivers = {name: np.empty(0) for name in ("x", "z", "discharge")}
    catchments = Catchments(ground.reshape(50, 4, 300, 4).mean(axis=(1, 3)), dry[::4, ::4], 4, no_rivers, whole)
    floor = catchments.drained(window, ground[:, 800:].copy(), dry[:, 800:]).max(axis=0)
    assert np.allclose(floor[ROUTING_REACH:-60], 200 * np.arange(800 + ROUTING_REACH, 1140), rtol=0.1)


def test_a_floodplain_is_as_deep_as_its_rivers_bed_and_ends_at_the_valleys_side():
    sizes = {"z": 40, "surface": 10, "depth": 3, "width": 8, "bar": 0, "valley": 30}
    river = {name: np.full(100, value, np.float32) for name, value in sizes.items()} | {"x": np.arange(100.0)}
    ground = np.full((120, 100), 10.5, np.float32)
    ground[:30] = 20
    across = Floodplains(river, 1.0).thickness(Window(0, 0, 100, 120), ground)[:, 50]
    assert np.allclose(across[30:50], 3.5, atol=0.05) and not across[:30].any() and not across[84:].any()


def test_drained_area_is_that_of_routing_the_whole_world_at_once(island, maps):
    kinds, area = island.read("water_kind"), maps["drained_area"]
    surface = np.fmax(island.read("height"), island.read("water_surface"))
    whole = drained_cells(route(surface, kinds == SEA, JITTER)).reshape(kinds.shape)
    assert not area[np.isin(kinds, (SEA, LAKE))].any() and area[np.isin(kinds, (DRY, RIVER))].min() >= 1
    assert (area == whole)[kinds == DRY].mean() > 0.99 and (area == whole)[:, 510:514][
        kinds[:, 510:514] == DRY
    ].mean() > 0.98
    # A river's whole width has its area, and routing gives it to one line of cells, even where a delta divides it.
    thread = (kinds == RIVER) & (whole > 3000) & (surface > 0.1)
    assert (
        thread.sum() > 100
        and np.percentile(np.abs(np.log(area / whole, where=thread, out=0 * area))[thread], 75) < 0.15
    )
    assert area.max() <= (kinds != SEA).sum()


def test_rock_is_the_block_under_the_soil(island, maps):
    window = np.s_[150:300, 250:450]
    tops = world_scale(island.manifest).top_blocks(island.read("height"))[window]
    blocks = np.take_along_axis(island.read("blocks", 250, 150, 200, 150), tops[None].astype(np.intp), 0)[0]
    ids = np.array([island.palette.index(rock["block"]) for rock in bundled_table("rocks").values()])
    bare = np.isin(blocks, ids)
    assert bare.sum() > 200 and (ids[maps["rock"][window]] == blocks)[bare].mean() > 0.95


def test_valleys_are_worn_and_sediment_lies_in_them(island, maps):
    kinds, height = island.read("water_kind"), island.read("height")
    above, land = height - ndimage.gaussian_filter(height, 6), kinds == DRY
    crests, valleys = land & (above > 1.5), land & (above < -1.5)
    assert maps["wear"].min() == maps["deposition"].min() == 0
    assert maps["wear"][valleys].mean() > 3 * maps["wear"][crests].mean()
    assert maps["deposition"][valleys].mean() > 2 * maps["deposition"][crests].mean()
    assert 0 < maps["deposition"][land].sum() < maps["wear"][land].sum()  # no more is laid than was cut
    assert not maps["wear"][ndimage.distance_transform_edt(kinds == SEA) > 60].any()
    assert maps["curvature"][crests].mean() > 0 > maps["curvature"][valleys].mean()
    assert maps["occlusion"][crests].mean() > maps["occlusion"][valleys].mean()


def test_any_window_has_the_same_values(island, maps):
    erosion = ErosionMaps(island)
    for x, z, width, depth in (505, 200, 20, 9), (0, 0, 1, 1), (690, 440, 11, 27), (130, 250, 77, 131):
        for name in NAMES:
            assert np.array_equal(erosion.read(name, x, z, width, depth), maps[name][z : z + depth, x : x + width]), (
                name
            )


def test_a_growing_world_has_them_where_it_is_baked_and_ends_with_the_whole_ones(partial_folder, maps):
    shutil.rmtree(partial_folder / "bake-cache")
    with open_world(partial_folder) as world:
        erosion, baked = ErosionMaps(world), np.s_[:, 256:512]
        for name in NAMES:
            assert np.isclose(erosion.read(name, 256, 0, 256), maps[name][baked], 0.05, 1e-3).mean() > 0.95, name
        with pytest.raises(NotBakedError):
            erosion.read("wear")
    with grow(partial_folder, (0, 0, 701, 467)) as world:
        assert all(np.array_equal(ErosionMaps(world).read(name), maps[name]) for name in NAMES)


def test_a_canyon_in_an_elevation_file_is_worn_by_its_depth(tmp_path, caplog):
    z, x = np.indices((96, 128))
    heights = (900 - 0.3 * z - 200 * (1 - abs(x - 60) / 4).clip(0)).astype(np.float32)
    profile = {"width": 128, "height": 96, "count": 1, "dtype": "float32", "crs": "EPSG:32618"}
    with rasterio.open(tmp_path / "canyon.tif", "w", transform=Affine(30, 0, 69e4, 0, -30, 493e4), **profile) as file:
        file.write(heights, 1)
    world = bake(tmp_path / "canyon.tif", tmp_path / "world")
    out = export(world, "geotiff", tmp_path / "out", layers=["erosion", "normal"])
    with rasterio.open(out / "layer_wear.tif") as file, rasterio.open(out / "height.tif") as height:
        wear = file.read(1)
        assert (file.transform, file.crs, file.units) == (height.transform, height.crs, ("metre",))
    assert wear[20:80, 60].mean() == pytest.approx(200, rel=0.15) and wear[20:80, :45].max() < 10
    with rasterio.open(out / "layer_drained_area.tif") as file:
        assert file.read(1).min() == 30 * 30 and file.read(1)[:, 60].max() > 8 * 80 * 30 * 30
    with rasterio.open(out / "layer_normal.tif") as file:
        assert np.array_equal(np.moveaxis(file.read(), 0, 2), world.read("normal"))
    assert (
        list(sidecar(out)["layers_left_out"]) == ["deposition"]
        and "has no deposition, since its heights" in caplog.text
    )
    with pytest.raises(InputError, match="layers: this world has no deposition, since its heights were supplied"):
        export(world, "unreal", tmp_path / "out", layers=["deposition"])
    eroded = bake(tmp_path / "canyon.tif", tmp_path / "eroded", overrides={"ground.plains": 1, "landscape.amplify": 2})
    assert all(np.ptp(ErosionMaps(eroded).read(name)) > 0 for name in NAMES)


def test_a_refined_sketch_has_them_all_without_seams(tmp_path):
    peak = {"kind": "peak", "at": [128, 128], "height": 70}
    with bake({"size": 256, "features": [peak], "landscape": {"resolution": 64}}, tmp_path) as world:
        erosion = ErosionMaps(world)
        for name in NAMES:
            whole = erosion.read(name)
            assert np.ptp(whole) > 0 and np.array_equal(erosion.read(name, 101, 93, 30, 41), whole[93:134, 101:131])


@pytest.mark.parametrize("release", ["version-1", "partly-baked-version-4.tar.xz"])
def test_an_earlier_release_gives_what_its_heights_show(release, tmp_path):
    if (RELEASES / release).is_dir():
        shutil.copytree(RELEASES / release, tmp_path / "world")
    else:
        with tarfile.open(RELEASES / release) as archive:
            archive.extractall(tmp_path, filter="data")
    with open_world(next(tmp_path.rglob("world.json")).parent) as world:
        erosion = ErosionMaps(world)
        assert erosion.names == ("wear", "drained_area", "curvature", "occlusion")
        assert all(np.ptp(erosion.read(name, *world.baked[0])) > 0 for name in erosion.names)
        with pytest.raises(InputError, match="has no rock, since an earlier release made its land"):
            erosion.read("rock")


@pytest.mark.parametrize(
    ("host", "options", "file", "corner"),
    [
        ("unity", {"tile_size": 129}, "{0}/{0}_1_0.png", (128, 128)),
        ("unreal", {"tile_size": 127}, "{0}/{0}_x1_y0.png", (126, 0)),
        ("godot", {}, "{0}_0_0.png", (0, 0)),
    ],
)
def test_an_engines_pictures_decode_by_the_sidecar(island, maps, tmp_path, host, options, file, corner):
    out = export(island, host, tmp_path, window=(380, 140, 200, 190), layers=["erosion"], **options)
    for name, entry in sidecar(out)["named_layers"].items():
        pixels = np.asarray(Image.open(out / file.format(entry["picture"])))[:60, :70]
        wanted = maps[name][140 + corner[1] :, 380 + corner[0] :][:60, :70]
        if name == "rock":
            assert np.array_equal(pixels, wanted) and entry["rocks"] == list(bundled_table("rocks"))
            continue
        (low, high), share = entry["png_range"], pixels / 65535
        values = low * (high / low) ** share if entry["png_scale"] == "log" else low + (high - low) * share
        assert np.allclose(values, wanted.clip(low, high), 2e-4, 0 if name == "drained_area" else (high - low) / 65535)
    assert tuple(sidecar(out)["named_layers"]) == NAMES


def test_gltf_has_their_means_at_its_step(island, maps, tmp_path):
    out = export(island, "gltf", tmp_path, window=(400, 160, 160, 120), step=4, layers=["occlusion"])
    means = maps["occlusion"][160:280, 400:560].reshape(30, 4, 40, 4).mean(axis=(1, 3))
    assert np.allclose(np.asarray(Image.open(out / "layer_occlusion.png")) / 65535, means, atol=1e-4)


def test_a_wrong_name_is_refused_with_the_right_one(island, tmp_path):
    with pytest.raises(InputError, match=r"layers: there is none called oclusion.*occlusion"):
        export(island, "unity", tmp_path, layers=["oclusion"])
    with pytest.raises(InputError, match=r"name: there is no map called ware.*wear"):
        ErosionMaps(island).read("ware")
