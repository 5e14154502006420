"""The package as users install it, run from a folder whose own modules are named like the checkout's folders."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support import ROOT, assert_same_world, require
from worldbake import open_world

pytestmark = pytest.mark.slow

UV = (sys.executable, "-m", "uv")
THEIRS = ("api.py", "pipeline.py", "config.py", "flows/etl.py")  # flows/ has no __init__.py, so any other would win
SCRIPT = """
import sys
from worldbake import HeightMap, bake
import worldbake.fluids

assert worldbake.__file__.startswith(sys.prefix)
bake("delta", "local", overrides={"size": 96})

import api, config, flows.etl, pipeline
print(api.NAME, pipeline.NAME, config.NAME, flows.etl.NAME, HeightMap.__name__)
"""


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    """A new environment's Python, its folder of packages, and the names added there. Git gives the last commit."""
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "wheel":
        run(*UV, "build", "--wheel", "--out-dir", folder, ROOT)
        source = next(folder.glob("*.whl"))
    else:
        require((ROOT / ".git").exists() and shutil.which("git"), "needs a git checkout")
        source = f"git+{ROOT.as_uri()}"
    run(*UV, "venv", "--python", sys.executable, folder / "environment")
    python = folder / "environment" / ("Scripts" if os.name == "nt" else "bin") / "python"
    packages = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
    # The dependencies are borrowed, but not the .pth file that leads to the checkout. As links they count as
    # libraries of this environment, so kernels keep their fingerprints and are not compiled again.
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if "worldbake" not in path.name and path.suffix != ".pth" and not (packages / path.name).exists():
            (packages / path.name).symlink_to(path)
    with pytest.raises(AssertionError, match="No module named"):
        run(python, "-Bc", "import worldbake", cwd=folder)
    before = {*packages.iterdir(), packages / "__pycache__"}
    run(*UV, "pip", "install", "--python", python, "--no-deps", source)
    return python, packages, [path.name for path in set(packages.iterdir()) - before]


def test_it_adds_only_names_that_start_with_worldbake(installed):
    _, _, added = installed
    assert "worldbake" in added
    assert [name for name in added if not name.startswith("worldbake")] == []


def test_it_holds_the_viewer_and_the_configuration(installed):
    _, packages, _ = installed
    assert (
        files_in(packages / "worldbake_api" / "viewer") == files_in(ROOT / "api" / "worldbake_api" / "viewer") != set()
    )
    assert files_in(packages / "worldbake_pipeline" / "config") == files_in(ROOT / "config") != set()


def test_it_bakes_under_both_runners_beside_modules_named_like_its_folders(installed, tmp_path):
    python, _, _ = installed
    (tmp_path / "flows").mkdir()
    for name in THEIRS:
        (tmp_path / name).write_text(f"NAME = {name!r}")
    (tmp_path / "script.py").write_text(SCRIPT)

    assert run(python, "script.py", cwd=tmp_path).split() == [*THEIRS, "HeightMap"]
    arguments = ("bake", "delta", "--set", "size=96", "--runner", "prefect", "--out", "prefect")
    run(python, "-m", "worldbake", *arguments, cwd=tmp_path)
    assert run(python.with_name("worldbake"), "--version", cwd=tmp_path).startswith("worldbake ")
    with open_world(tmp_path / "local") as local, open_world(tmp_path / "prefect") as prefect:
        assert local.recipe["geology"]["sea"] == "south"
        assert_same_world(local, prefect)
