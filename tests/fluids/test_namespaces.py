"""A fluid called mymod:acid, from its recipe to the hosts."""

import pytest
from fastapi.testclient import TestClient

from worldbake import bake, export, fluids, open_world
from worldbake_api.app import create_app
from worldbake_flows.settings import load_settings
from worldbake_pipeline.check.world import check_world

ACID = "mymod:acid"
KEYS = {
    "size": 64,
    "fluids.definitions.MyMod:acid.blocks": ["mymod:salt"],
    "fluids.definitions.oil.reactions": [{"id": "curdle", "with": ACID, "result": "mymod:salt"}],
    "fluids.springs": [{"fluid": "MyMod:Acid", "at": [32, 32]}],
}


@pytest.fixture
def world(tmp_path):
    with bake("island", tmp_path / "worlds" / "sour", overrides=KEYS) as world:
        yield world


def test_it_is_baked_edited_and_queried_over_http(world, tmp_path):
    assert (world.read("blocks") == world.palette.index(ACID)).any()
    url, top = "/v1/worlds/sour", {"x": 5, "y": 201, "z": 5}
    edits = [
        {"x": 0, "y": 200, "z": 0, "size": [20, 1, 20], "block": "stone"},
        top | {"block": ACID},
        top | {"x": 4, "block": "oil"},
    ]
    with TestClient(create_app(load_settings(data=tmp_path)), base_url="http://127.0.0.1") as client:
        assert client.post(f"{url}/edits", json={"edits": edits}).status_code == 200
        assert client.get(f"{url}/fluids/surface", params=top | {"x": 6}).text.count(f'"{ACID}:7"') == 1
        assert client.get(f"{url}/fluids").json()["definitions"][ACID]["underwater"]["scatter"] == [0.025, 0.14, 0.18]
    with open_world(world.path) as edited:
        assert fluids.Queries(edited).block(4, 201, 5) == "mymod:salt"
        assert fluids.catalogue(edited).variants[f"{ACID}:falling"].source == ACID
    assert check_world(world.path) == []


@pytest.mark.parametrize(("host", "block"), [("luanti", "default:lava_source"), ("minecraft", "minecraft:lava")])
def test_a_mapping_names_it(world, tmp_path, host, block):
    (tmp_path / "mapping.toml").write_text(f'[blocks]\n"{ACID}" = "{block}"')
    assert any(export(world, host, tmp_path / "out", mapping=tmp_path / "mapping.toml").iterdir())
