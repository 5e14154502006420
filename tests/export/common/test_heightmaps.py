"""Each host's files, decoded by that host's own formula and laid out by the sidecar's positions."""

import numpy as np
import OpenEXR
import pytest

from tests.export.reading import picture
from tests.export.scenes import resized
from worldbake import InputError, bake, export
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.recipe.features.drawn import MATERIALS

pytestmark = pytest.mark.slow


def exr(path):
    channels = OpenEXR.File(str(path)).channels()["RGB"].pixels
    assert channels.dtype == np.float32
    return channels[..., 0]


def unity(out, facts, tile, name):
    """Metres with the north row first, and the tile's north-west corner in metres east and south."""
    side = facts["import_raw"]["resolution"]
    raw = np.fromfile(out / tile["height"].replace("height", name), "<u2").reshape(side, side)
    metres = tile["position"]["y"] + raw / 65536 * facts["terrain_size"]["y"]
    assert side - 1 == facts["terrain_size"]["x"] == 1 << (side.bit_length() - 1)
    return metres[::-1], tile["position"]["x"], -tile["position"]["z"]


def unreal(out, facts, tile, name):
    values, corner = picture(out / tile["height"].replace("height", name)), tile["actor_location"]
    assert values.dtype == np.uint16 and values.shape[::-1] == tuple(facts["samples"]) and facts["scale"]["x"] == 100
    return (corner["z"] + (values - 32768.0) / 128 * facts["scale"]["z"]) / 100, corner["x"] / 100, corner["y"] / 100


def godot(out, facts, tile, name):
    values, corner = exr(out / tile["height"].replace("height", name)), tile["import_position"]
    assert not np.any(np.array([*values.shape, corner["x"], corner["z"]]) % facts["region_size"])
    return values, corner["x"], corner["z"]


def assembled(out, decode, name):
    """All tiles in one array. Where two overlap they must be identical."""
    facts = read_sidecar(out)
    tiles = [decode(out, facts, tile, name) for tile in facts["tiles"]]
    west, north = (min(tile[axis] for tile in tiles) for axis in (1, 2))
    whole, shared = np.full((1100, 1100), np.nan), 0
    for values, x, z in tiles:
        target = whole[round(z - north) :, round(x - west) :][: len(values), : values.shape[1]]
        known = ~np.isnan(target)
        assert np.array_equal(target[known], values[known])
        target[...], shared = values, shared + known.sum()
    return whole, shared


@pytest.mark.parametrize(
    ("decode", "tile_size", "window"),
    [
        (unity, None, None),
        (unity, 257, (100, 50, 513, 300)),
        (unreal, None, None),
        (unreal, 253, (101, 53, 500, 399)),
        (godot, None, None),
        (godot, 256, (101, 53, 500, 399)),
    ],
)
def test_heights_and_water_decode_within_a_step_the_right_way_round(island, tmp_path, decode, tile_size, window):
    out = export(island, decode.__name__, tmp_path / "out", tile_size=tile_size, window=window)
    ground, water = (island.read(name, *window or ()) for name in ("height", "water_surface"))
    step = 0 if decode is godot else (island.summary["highest"] - island.summary["lowest"]) * 1.03 / 65536
    heights, shared = assembled(out, decode, "height")
    assert np.abs(heights[: len(ground), : ground.shape[1]] - ground).max() <= step
    assert (shared > 0) == (tile_size is not None and decode is not godot)
    assert (len(read_sidecar(out)["tiles"]) == 1) == (tile_size is None)
    surface = assembled(out, decode, "water_surface")[0][: len(ground), : ground.shape[1]]
    assert np.nanmax(np.abs(surface - water)) <= step and (surface[np.isnan(water)] <= ground.min() + step).all()


@pytest.mark.parametrize(("decode", "samples"), [(unity, 5 * 2 * 65**2), (unreal, 316 * 127)])
def test_fitted_tiles_have_little_padding(island, tmp_path, decode, samples):
    out = export(island, decode.__name__, tmp_path / "out", window=(200, 150, 270, 120), fit=True)
    facts, heights = read_sidecar(out), assembled(out, decode, "height")[0]
    assert np.abs(heights[:120, :270] - island.read("height", 200, 150, 270, 120)).max() <= facts["heights"]["step"]
    assert sum(decode(out, facts, tile, "height")[0].size for tile in facts["tiles"]) == samples
    if decode is unreal:
        assert (facts["components"], facts["section_size"], facts["sections_per_component"]) == (
            [5, 2],
            "63x63 quads",
            "1x1",
        )


@pytest.mark.parametrize(
    ("size", "side"),
    [("Unreal", 2017), ("unity", 2049), ("godot", 2048), ("unreal:1024", 1009), ("unreal 16000", 16_129),
     ("unity:10000", 10_241), ("godot:9000", 9216), ("minecraft:1000", 1008)],
)  # fmt: skip
def test_a_hosts_name_is_a_size(size, side):
    assert load_recipe("island", {"size": size}).size == (side, side)


def test_a_bake_that_is_sized_for_its_host_has_no_padding(tmp_path):
    with bake("island", tmp_path / "world", overrides={"size": "unreal:100", "voxels.bare": True}) as world:
        out = export(world, "unreal", tmp_path / "out")
    assert read_sidecar(out)["resolution"] == 127 and not picture(out / "visibility" / "visibility_x0_y0.png").any()
    with pytest.raises(InputError, match="size: must be a number, or one of the hosts unity, unreal"):
        load_recipe("island", {"size": "unrael"})


def test_windows_share_the_worlds_height_range(island, tmp_path):
    sea, land = (export(island, "unity", tmp_path / str(x), window=(x, x, 33, 33)) for x in (0, 250))
    assert read_sidecar(sea)["heights"] == read_sidecar(land)["heights"]


@pytest.fixture(scope="module")
def exports(island, tmp_path_factory):
    return {host: export(island, host, tmp_path_factory.mktemp(host) / "out") for host in ("unity", "unreal", "godot")}


@pytest.fixture(scope="module")
def weights(island):
    splat, sediments = island.read("splat"), island.read("splat2")[..., :3]
    return np.dstack([splat * (1 - sediments.sum(axis=2, keepdims=True) / 255), sediments])


@pytest.mark.parametrize(
    ("host", "name", "north"),
    [("unity", "normal/normal_0_0.png", 1), ("unreal", "normal/normal_x0_y0.png", -1), ("godot", "normal_0_0.png", 1)],
)
def test_normals_follow_the_hosts_convention(island, exports, host, name, north):
    normals = picture(exports[host] / name)[1:466, 1:700] / 127.5 - 1
    rise_south, rise_east = (slope[1:-1, 1:-1] for slope in np.gradient(island.read("height")))
    expected = np.dstack([-rise_east, north * rise_south, np.ones_like(rise_east)])
    assert np.abs(normals - expected / np.linalg.norm(expected, axis=2, keepdims=True)).max() < 0.01
    mask = picture(exports[host] / name.replace("normal", "water_mask"))[:467, :701]
    assert np.array_equal(mask == 255, island.read("water_kind") > 0)


def test_unreals_weight_layers_sum_to_255(exports, weights):
    layers = np.dstack([picture(exports["unreal"] / name / f"{name}_x0_y0.png") for name in MATERIALS])
    assert read_sidecar(exports["unreal"])["resolution"] == 1009
    assert layers.shape == (1009, 1009, 7) and layers.dtype == np.uint8 and (layers.sum(axis=2) == 255).all()
    assert np.abs(layers[:467, :701] - weights).max() <= 1
    holes = picture(exports["unreal"] / "visibility" / "visibility_x0_y0.png")
    assert not holes[:467, :701].any() and holes[467:].all() and holes[:, 701:].all()


def test_unitys_splat_maps_are_a_power_of_two_and_meet_at_the_edges(island, tmp_path, weights):
    out = export(island, "unity", tmp_path / "out", tile_size=257)

    def splat(x, z):
        return np.dstack([picture(out / name / f"{name}_{x}_{z}.png") for name in ("splat0", "splat1")])

    north_west = splat(0, 1)
    assert north_west.shape == (256, 256, 8) and (north_west.sum(axis=2) == 255).all()
    assert np.abs(north_west[:128, :128, :7] - weights[:128, :128]).max() <= 1
    assert np.array_equal(north_west[:, -1], splat(1, 1)[:, 0]) and np.array_equal(north_west[-1], splat(0, 0)[0])


def test_godots_control_map_holds_the_two_heaviest_materials(exports, weights):
    control = exr(exports["godot"] / "control_0_0.exr").copy().view(np.uint32)
    assert np.array_equal(np.argwhere(~control >> 2 & 1).max(axis=0), (466, 700)), "holes hide the padding"
    base, overlay, blend = (control[:467, :701, None] >> bit & mask for bit, mask in ((27, 31), (22, 31), (14, 255)))
    second, first = np.moveaxis(np.sort(weights)[..., -2:], 2, 0)
    assert np.abs(np.take_along_axis(weights, base, 2)[..., 0] - first).max() <= 2
    mixed = second > 2
    assert np.abs(np.take_along_axis(weights, overlay, 2)[..., 0] - second)[mixed].max() <= 2
    assert np.abs(blend[..., 0] - 255 * second / (first + second)).max() < 4


def test_flow_maps_point_along_the_hosts_axes(island, exports):
    current = island.read("current").astype(int) - 128
    assert current.any()
    flows = (("unity", "flow/flow_0_0.png", -1), ("unreal", "flow/flow_x0_y0.png", 1), ("godot", "flow_0_0.png", 1))
    for host, name, south in flows:
        assert np.array_equal(picture(exports[host] / name)[:467, :701, :2].astype(int) - 128, current * (1, south))


def test_a_world_wider_than_terrain3d_is_refused(island, tmp_path):
    with pytest.raises(InputError, match="too wide for Terrain3D"):
        export(resized(island, size=(70_000, 64)), "godot", tmp_path / "out")
