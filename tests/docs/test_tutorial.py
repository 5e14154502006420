"""Follows docs/tutorial.md from top to bottom, at half its size and on a free port."""

import json
import os
import re
import shlex
import socket
import subprocess
import tomllib

import numpy as np
import pytest

from tests.api.running import until
from tests.export.luanti_game import Game
from tests.export.luanti_server import program
from tests.support import ROOT, worldbake
from worldbake import open_world
from worldbake_pipeline.store.history.revisions import open_revision

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL)
SITE, ROAD, BRIDGE = 2, 3, 5  # in the layer `drawn`
BUILD = """
local at = vector.new(89, select(2, worldbake.surface(89, -10)) + 2, -10)
local low, high = vector.subtract(at, 1), vector.add(at, 1)
minetest.load_area(low, high)
minetest.bulk_set_node(minetest.find_nodes_in_area(low, high, "air"), {name = "default:brick"})
return at
"""
COUNT = """
local low, high = vector.new({x} - 1, {y} - 1, {z} - 1), vector.new({x} + 1, {y} + 1, {z} + 1)
minetest.load_area(low, high)
return #minetest.find_nodes_in_area(low, high, "default:brick")
"""
IS_GRAVEL = """
for y = 80, 0, -1 do
    minetest.load_area(vector.new({x}, y, {z}))
    local name = minetest.get_node(vector.new({x}, y, {z})).name
    if minetest.registered_nodes[name].walkable then return name == "default:gravel" end
end
"""


def gravel_share(game, origin, cells):
    """Of about a dozen columns of a bool [z, x] map."""
    places = np.argwhere(cells)[:: cells.sum() // 12]
    return np.mean([bool(game.lua(IS_GRAVEL.format(x=origin["x"] + x, z=origin["z"] - z))) for z, x in places])


def serve_until(words, arguments, folder):
    log = folder / "server.log"
    with log.open("w") as output:
        command, environment = [program("minetestserver", "luantiserver"), *arguments], os.environ | {"HOME": folder}
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
    try:
        until(lambda: server.poll() is not None or words in log.read_text())
    finally:
        server.terminate()
        server.wait(60)
    assert words in log.read_text() and "ERROR" not in log.read_text(), log.read_text()


def test_it_leads_from_a_sketch_to_a_running_server_and_moves_a_road_around_a_house(tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    recipe, ready = "", re.search(r"`(listening on .*?)`", PAGE)[1].replace("30000", port)
    for language, text in BLOCKS:
        if language == "toml":
            recipe += re.sub(r"(?m)^size = 1024$", "size = 512", text)
            (tmp_path / "valley.toml").write_text(recipe)
        elif language == "diff":
            old, new = (line[1:] for line in text.splitlines())
            assert old in recipe
            (tmp_path / "valley.toml").write_text(recipe.replace(old, new))
            with Game(tmp_path / "valley-luanti", tmp_path / "month") as game:
                house = game.lua(BUILD)
        elif language == "ini":
            assert "bind_address = 127.0.0.1" in text and "port = 30000" in text
            (tmp_path / "server.conf").write_text(text.replace("30000", port))
        else:
            for name, *arguments in map(shlex.split, text.splitlines()):
                if name == "worldbake":
                    result = worldbake(*arguments, cwd=tmp_path)
                    assert result.returncode == 0, result.stdout + result.stderr
                else:
                    serve_until(ready, arguments, tmp_path)

    assert (tmp_path / "server.log").exists()
    pictures = re.findall(r"`(worlds/\S+\.png)`", PAGE)
    assert pictures and all((tmp_path / picture).exists() for picture in pictures)
    with open_world(tmp_path / "worlds" / "valley") as world:
        assert world.size == (512, 512) and len(world.deltas["x"]) == 1
        first, drawn = open_revision(world.path, 1).read("drawn")[..., 0], world.read("drawn")[..., 0]
        assert {SITE, BRIDGE} <= set(first.flat)

    # The page's map reaches 256 blocks further from its middle than this one does.
    origin = json.loads((tmp_path / "valley-luanti" / "worldbake-export.json").read_text())["origin"]
    with Game(tmp_path / "valley-luanti", tmp_path / "after") as game:
        assert game.lua(COUNT.format(**house)) == 27
        assert gravel_share(game, origin, (drawn == ROAD) & (first == 0)) > 0.8
        assert gravel_share(game, origin, (first == ROAD) & (drawn == 0)) < 0.3
    x, z = next(feature["at"] for feature in tomllib.loads(recipe)["features"] if feature["kind"] == "site")
    assert f"x = {origin['x'] - 256 + x}, z = {origin['z'] + 256 - z}." in PAGE.replace("−", "-")
