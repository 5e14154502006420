"""No reply or error names a folder of the server."""

import re
import shutil

import numpy as np
import pytest
from fastapi.testclient import TestClient

from tests.support import ROOT
from worldbake import bake
from worldbake_api.app import create_app
from worldbake_flows.settings import load_settings
from worldbake_pipeline.pictures.png import png

pytestmark = pytest.mark.slow

PARAMETERS = {"world": "home", "layer": "height", "format": "bin"}
QUERY = {"x": 9, "y": 9, "z": 9, "width": 8, "depth": 8, "since": 1}


@pytest.mark.filterwarnings("ignore:.*8-bit image")  # it has a path, which a summary must not keep
def test_no_reply_names_a_folder(tmp_path):
    (inputs := tmp_path / "inputs").mkdir()
    slope = np.add.outer(np.arange(64), np.arange(64))
    for name in ("land", "mask", "stamp"):
        (inputs / f"{name}.png").write_bytes(png(slope.astype(np.uint8)))
    (inputs / "mapping.toml").write_text("[blocks]")
    (inputs / "ore.toml").write_text('block = "gravel"\ndepth = [0, 1]\nshare = 0.001')

    def recipe(folder):
        mound = {"kind": "mound", "at": [30, 30], "radius": 8, "height": 3, "file": f"{folder}stamp.png"}
        zone = {"kind": "zone", "plants": False, "mask": {"file": f"{folder}mask.png"}}
        return {
            "landscape": {"file": [f"{folder}land.png"]},
            "life": {"ores": {"tin": {"file": f"{folder}ore.toml"}}},
            "features": [mound, zone],
            "exports": [{"format": "luanti", "mapping": {"file": f"{folder}mapping.toml"}}],
        }

    world = tmp_path / "data" / "worlds" / "home"
    bake(recipe(f"{inputs}/"), world).close()
    bake(recipe(f"{inputs}/"), world, overrides={"features": recipe(f"{inputs}/")["features"][1:]}).close()
    replies = []

    def read_everything():
        with TestClient(create_app(load_settings(data=world.parents[1])), base_url="http://127.0.0.1") as client:
            for path in inputs.iterdir():
                replies.append(client.put(f"/v1/uploads/{path.name}", content=path.read_bytes()))
            for suffix in ("png", "tif", "zip", "toml", "geojson", "nc", "hgt", "asc"):
                replies.append(client.put(f"/v1/uploads/bad.{suffix}", content=b"[ bad"))
                for keys in ({"landscape.file": f"bad.{suffix}"}, {"features": [{"file": f"bad.{suffix}"}]}):
                    replies.append(client.post("/v1/recipes/check", json={"set": keys}))
            replies.append(client.post("/v1/recipes/check", json={"recipe": recipe("")}))
            replies.append(client.post("/v1/bakes", json={"world": "home", "recipe": recipe("")}))
            replies.append(client.post("/v1/worlds/home/rollback", json={"revision": 1}))
            for template, methods in client.get("/openapi.json").json()["paths"].items():
                if "get" in methods:
                    path = re.sub(r"{(\w+)}", lambda part: PARAMETERS.get(part[1], "0"), template)
                    replies.append(client.get(path, params=QUERY))

    read_everything()
    assert sum("land.png" in reply.text for reply in replies) >= 4
    shutil.rmtree(world / "regions")
    read_everything()
    (world / "world.json").write_text("damaged")
    read_everything()
    assert sum(reply.status_code == 500 for reply in replies) > 20
    assert [reply.text for reply in replies if tmp_path.name in reply.text or str(ROOT) in reply.text] == []
