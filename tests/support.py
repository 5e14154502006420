"""What several test modules need."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import rasterio

ROOT = Path(__file__).resolve().parents[1]
SMALL = {"seed": 3, "size": [701, 467], "region_size": 256}
# Its ground is refined in two tiles, and it has a drawn feature to survey.
EVERY_STAGE = {
    "size": [2112, 128],
    "landscape.resolution": 256,
    "voxels.bare": True,
    "features": [{"kind": "site", "at": [1024, 64], "radius": 20}],
}


def require(present, reason):
    """Skip where something outside the project is absent, except in CI, which must have everything."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def chromium():
    """The headless shell, if it is there, as it opens a page in half the time of the whole browser."""
    require(program := shutil.which("chromium-headless-shell") or shutil.which("chromium"), "needs chromium")
    return program


def real_data(name):
    """A real elevation file. These are kept outside the repository."""
    path = Path(os.environ.get("WORLDBAKE_TEST_DATA", ROOT.parent / "shared" / "data")) / name
    require(path.exists(), f"needs {name}; set WORLDBAKE_TEST_DATA to the folder that holds it")
    return path


def examples(page, language):
    """The code blocks in one language on a page of the docs."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


def restore_sigint():
    """For a child process, which ignores Ctrl+C if the tests are a shell's background job."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def in_hosts(*command):
    """The command line that runs one of the programs that .ci/hosts has fetched. It sees /tmp and the repository."""
    return [ROOT / ".ci" / "hosts", "run", *map(str, command)]


def worldbake(*arguments, **options):
    """Run the command line in a process of its own. It must never show a traceback."""
    command = [sys.executable, "-m", "worldbake", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def read_with_h5py(folder, names=None):
    """A world's layers as whole arrays, read with stock h5py by the documented format."""
    manifest, layers = json.loads((folder / "world.json").read_text()), {}
    width, depth = manifest["size"]
    for region in manifest["regions"]:
        with h5py.File(folder / region["file"], "r") as file:
            for name in names or manifest["layers"]:
                values = file[name][()] if name in file else np.zeros_like(file["blocks"])
                if name in ("blocks", "water_meta", "block_state"):
                    whole = layers.setdefault(name, np.zeros((len(values), depth, width), values.dtype))
                    whole[:, region["z"] :, region["x"] :][:, : values.shape[1], : values.shape[2]] = values
                else:
                    whole = layers.setdefault(name, np.zeros((depth, width, *values.shape[2:]), values.dtype))
                    whole[region["z"] :, region["x"] :][: values.shape[0], : values.shape[1]] = values
    return layers


def assert_same_world(one, other):
    """Every layer and the river graph, bit for bit."""
    assert one.layers == other.layers
    for name in one.layers:
        assert one.read(name).tobytes() == other.read(name).tobytes(), name
    for name, column in one.rivers.items():
        assert column.tobytes() == other.rivers[name].tobytes(), name


def write_geotiff(path, heights, cell_size, **profile):
    transform = rasterio.Affine(cell_size, 0, 1000, 0, -cell_size, 5000)
    shape = {"height": heights.shape[0], "width": heights.shape[1], "count": 1, "dtype": heights.dtype}
    with rasterio.open(path, "w", driver="GTiff", transform=transform, **shape, **profile) as file:
        file.write(heights, 1)
    return path


def assert_same_regions(one, other, regions=None):
    """Every layer, bit for bit, in some windows or in all that the first world has baked."""
    for region in regions or one.baked:
        for name in one.layers:
            assert one.read(name, *region).tobytes() == other.read(name, *region).tobytes(), (name, region)


def chunks_of(maker, window):
    """By their indexes, the chunks that a `ChunkMaker` builds for a window."""
    batches = (build() for build in maker.batches(window))
    return {
        tuple(place): contents[row]
        for contents, places, rows in batches
        for place, row in zip(places.tolist(), rows, strict=True)
    }
