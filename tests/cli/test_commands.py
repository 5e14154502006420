import json
import os
import signal
import subprocess
import sys
import time

import pytest
from PIL import Image

from tests.support import restore_sigint, worldbake
from worldbake import open_world

pytestmark = pytest.mark.slow


def test_a_bake_ends_with_its_times_its_water_and_its_place(tmp_path):
    result = worldbake("bake", "island", "--set", "size=320x200", "--set", "seed=9", "--workers", "1", cwd=tmp_path)
    assert result.returncode == 0
    lines = [line.split(maxsplit=1) for line in result.stdout.splitlines() if line]
    timed, rows = {name for name, text in lines if text.endswith(" s")}, dict(lines)
    for stage in ("landscape", "rivers", "regions", "settle", "publish"):
        assert stage in timed
        assert stage in result.stderr
    world = open_world(rows["world"])
    assert (world.path, world.size, world.recipe["seed"]) == (tmp_path / "worlds" / "island", (320, 200), 9)
    assert rows["lakes"].startswith(f"{len(world.lakes['level'])};")
    assert "of channels" in rows["rivers"]
    assert Image.open(rows["preview"]).size == (320, 200)


def test_a_bake_exports_too_and_says_where(tmp_path):
    result = worldbake("bake", "--set", "size=64", "--export", "Luanti", "--export", "hdf5", cwd=tmp_path)
    for name in ("luanti", "hdf5"):
        assert str(out := tmp_path / "worlds" / "island" / "exports" / name) in result.stdout
        assert json.loads((out / "worldbake-export.json").read_bytes())["format"] == name


def test_info(island):
    assert "701 × 467 cells" in (text := worldbake("info", island.path).stdout)
    assert f"Hack exponent {island.summary['hack_exponent']:.2f}, concavity" in text
    assert json.loads(worldbake("info", island.path, "--json").stdout)["size"] == [701, 467]


def test_a_pipe_in_a_legacy_code_page_gets_plain_signs(island, tmp_path):
    legacy = os.environ | {"PYTHONIOENCODING": "cp1251"}
    assert "701 x 467 cells" in worldbake("info", island.path, env=legacy).stdout
    assert "\\u5c71" in worldbake("info", tmp_path / "山", env=legacy).stderr


def test_preview(island, tmp_path):
    out = tmp_path / "[red] é" / "close.png"
    result = worldbake("preview", island.path, "--out", out, "--layer", "splat", "--window", "10,20,300,100")
    assert (result.stdout.strip(), Image.open(out).size) == (str(out), (300, 100))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bake", "iland"], "Did you mean island?"),
        (["bake", "--set", "rivers.widht=3"], "--set: rivers.widht: unknown key. Did you mean rivers.width?"),
        (["bake", "--set", "seed"], "expected KEY=VALUE"),
        (["bake", "--runner", "cloud"], "runner: must be"),
        (["bake", "--workers", "0"], "workers: must be from 1"),
        (["bake", "--export", "quake"], "--export: must be one of luanti,"),
        (["bake", "--draft", "--export", "luanti"], "cannot go with --export"),
        (["info", "[bold]nowhere"], "[bold]nowhere: not a world"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_nothing(tmp_path, arguments, message):
    result = worldbake(*arguments, cwd=tmp_path)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
    assert message in result.stderr


def test_help_loads_neither_prefect_nor_fastapi():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "worldbake", "--help"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "bake" in result.stdout and "typer" in loaded
    assert not loaded & {"prefect", "fastapi", "numba"}


def test_ctrl_c_says_how_to_go_on(tmp_path, island):
    command = [
        sys.executable,
        "-m",
        "worldbake",
        "bake",
        "--set",
        "size=2000",
        "--set",
        "region_size=256",
        "--out",
        tmp_path,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=restore_sigint) as process:
        while not list(tmp_path.glob("regions/*.h5")) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=120)[1]
    assert (process.returncode, (tmp_path / "world.json").exists()) == (130, False)
    assert "run the same command to resume" in errors and "Traceback" not in errors
