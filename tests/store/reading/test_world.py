import hashlib
import json
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest

from tests.support import ROOT, read_with_h5py, require
from worldbake import InputError, StoreError, export, open_world
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.store.format.layers import LAYERS


@pytest.fixture(scope="module")
def plain(island):
    return read_with_h5py(island.path)


def test_the_files_keep_the_contract(island):
    manifest = json.loads((island.path / "world.json").read_text())
    assert (manifest["format_version"], manifest["size"], manifest["sea_level"]) == (1, [701, 467], 46)
    assert manifest["palette"][0] == "air"
    with h5py.File(island.path / manifest["regions"][-1]["file"]) as file:
        found = {name: (str(file[name].dtype), file[name].shape) for name in manifest["layers"]}
        assert file["blocks"].chunks == file["water_meta"].chunks == (32, 32, 32)
        assert file["blocks"].id.get_num_chunks() < 8 * 7 * 6 / 2, "air is not stored"
    maps, voxels = (211, 189), ("uint8", (256, 211, 189))
    contract = {"height": ("float32", maps), "water_surface": ("float32", maps), "water_kind": ("uint8", maps)}
    contract |= {
        "normal": ("uint8", (*maps, 3)),
        "splat": ("uint8", (*maps, 4)),
        "blocks": voxels,
        "water_meta": voxels,
    }
    assert contract.items() <= found.items()
    with h5py.File(island.path / manifest["network"]["file"]) as file:
        assert {"x", "z", "surface", "discharge", "width", "edges"} <= set(file["rivers"])
        assert {"lakes", "deltas"} <= set(file)


@pytest.mark.parametrize("locking", [None, False])
def test_a_world_reads_a_file_that_its_user_has_open_in_h5py(island_copy, locking):
    with h5py.File(next(island_copy.path.glob("regions/0_0-*")), locking=locking) as file:
        assert np.array_equal(island_copy.read("height", 0, 0, 8, 8), file["height"][:8, :8])


def test_h5py_reads_a_file_that_a_world_has_open(island):
    heights = island.read("height", 0, 0, 8, 8)
    with h5py.File(next(island.path.glob("regions/0_0-*"))) as file:
        assert np.array_equal(heights, file["height"][:8, :8])


def test_a_file_that_is_damaged_while_it_is_open_is_named(island_copy):
    path = next(island_copy.path.glob("regions/0_0-*"))
    island_copy.read("height", 0, 0, 8, 8)
    with h5py.File(path) as file:
        start = file["height"].id.get_chunk_info(0).byte_offset
    with path.open("r+b") as file:
        file.seek(start + 1000)
        file.write(bytes(100))
    with pytest.raises(StoreError, match=f"{path.name}: a stored chunk is damaged"):
        island_copy.read("height", 0, 0, 8, 8)


@pytest.mark.slow
def test_h5dump_reads_it_with_no_plugin(island, plain, tmp_path):
    require(shutil.which("h5dump"), "needs h5dump, from HDF5's tools")
    region = next(island.path.glob("regions/0_0-*"))
    subprocess.run(
        ["h5dump", "-d", "height", "-b", "LE", "-o", tmp_path / "raw", region], check=True, capture_output=True
    )
    assert (tmp_path / "raw").read_bytes() == plain["height"][:256, :256].tobytes()


@pytest.mark.parametrize("layer", LAYERS)
def test_any_window_of_any_layer(island, plain, layer):
    random = np.random.default_rng(0)
    for _ in range(6):
        x, z = random.integers(0, 700), random.integers(0, 466)
        width, depth = random.integers(1, 702 - x), random.integers(1, 468 - z)
        cells = np.s_[z : z + depth, x : x + width]
        wanted = plain[layer][(slice(None), *cells)] if LAYERS[layer].voxels else plain[layer][cells]
        assert island.read(layer, x, z, width, depth).tobytes() == wanted.tobytes()


def test_chunks_are_padded_with_air(island, plain):
    assert np.array_equal(island.chunk(9, 1, 8, "water_meta"), plain["water_meta"][32:64, 256:288, 288:320])
    corner = island.chunk(21, 0, 14)
    assert np.array_equal(corner[:, :19, :29], plain["blocks"][:32, 448:, 672:])
    assert not corner[:, 19:].any() and not corner[:, :, 29:].any()


@pytest.mark.parametrize("step", [2, 4, 8, 64, 1024])
def test_overviews(island, plain, step):
    height, splat = island.read("height", step=step), island.read("splat", step=step)
    assert height.shape == (-(-467 // step), -(-701 // step))
    rows, columns = 467 // step, 701 // step
    means = plain["height"][: rows * step, : columns * step].reshape(rows, step, columns, step).mean(axis=(1, 3))
    assert height[:rows, :columns] == pytest.approx(means, abs=1e-3)
    assert (splat.sum(axis=2) == 255).all()
    assert np.array_equal(
        island.read("water_kind", step=step) > 0, np.isfinite(island.read("water_surface", step=step))
    )
    assert np.array_equal(
        island.read("height", 300, 130, 1, 1, step=step), height[None, None, 130 // step, 300 // step]
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda world: world.read("hieght"), "Did you mean height"),
        (lambda world: world.read("height", 700, 0, 2, 1), "not inside"),
        (lambda world: world.read("height", -1), "not inside"),
        (lambda world: world.read("height", 0.5), "x: must be a whole number"),
        (lambda world: world.read("height", step=3), "power of two"),
        (lambda world: world.chunk(0, 8, 0), "outside"),
        (lambda world: open_world(world.path / "regions"), "not a world"),
    ],
)
def test_bad_arguments(island, call, message):
    with pytest.raises(InputError, match=message):
        call(island)


@pytest.mark.parametrize("damage", ["missing", "empty", "cut short", *range(8)])
def test_a_damaged_file_is_named_and_never_read_as_zeros(island_copy, damage):
    path = next(island_copy.path.glob("regions/256_0-*"))
    content = bytearray(path.read_bytes())
    if damage == "missing":
        path.unlink()
    elif isinstance(damage, int):
        content[np.random.default_rng(damage).integers(len(content))] ^= 4
        path.write_bytes(content)
    else:
        path.write_bytes(content[: len(content) // 2 * (damage != "empty")])
    for read in (lambda: island_copy.read("height"), lambda: island_copy.chunk(9, 7, 0)):
        with pytest.raises(StoreError, match=path.name):
            read()
    assert island_copy.read("height", 0, 0, 256, 256).any(), "the other regions still read"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest["regions"].pop(), "no file is listed for the region at x=512, z=256"),
        (lambda manifest: manifest["network"].update(file="../other.h5"), "network.file: must be a path inside"),
        (lambda manifest: manifest.pop("size"), "size: Field required"),
    ],
)
def test_a_damaged_manifest_is_named(island_copy, change, message):
    path = island_copy.path / "world.json"
    change(manifest := json.loads(path.read_text()))
    path.write_text(json.dumps(manifest))
    with pytest.raises(StoreError, match=f"world.json: .*{message}"):
        open_world(island_copy.path)


@pytest.mark.parametrize(
    "folder", sorted((ROOT / "tests" / "store" / "releases").glob("version-*")), ids=lambda path: path.name
)
def test_a_world_of_every_released_format_opens_whole(folder):
    world, stored = open_world(folder), read_with_h5py(folder)
    for name in world.layers:
        assert world.read(name).tobytes() == stored[name].tobytes()
    assert len(world.rivers["edges"])
    assert check_world(folder) == []
    assert load_recipe(world.recipe).size == world.size


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, worldbake; assert not {'prefect', 'fastapi', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_world_that_lacks_a_newer_layer_is_whole_and_says_so(island_copy, tmp_path):
    manifest = json.loads((path := island_copy.path / "world.json").read_text())
    del manifest["layer_types"]
    manifest["layers"].remove("current")
    for region in manifest["regions"]:
        with h5py.File(island_copy.path / region["file"], "r+") as file:
            del file["current"]
        region["sha256"] = hashlib.sha256((island_copy.path / region["file"]).read_bytes()).hexdigest()
    path.write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="this world has no current, since it was baked before"):
        open_world(island_copy.path).read("current")
    assert check_world(island_copy.path) == []
    with h5py.File(export(island_copy.path, "hdf5", tmp_path / "out") / "world.h5") as file:
        assert "height" in file and "current" not in file
