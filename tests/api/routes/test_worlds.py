import shutil

import pytest

WORLD = "/v1/worlds/island"


def test_a_world_is_served_however_it_got_there(client, data, island):
    shutil.copytree(island.path, data / "worlds" / "my île")
    shutil.rmtree(data / "worlds" / "my île" / "revisions")
    (data / "worlds" / "broken").mkdir()
    (data / "worlds" / "broken" / "world.json").write_text("{")
    listed = {world["name"]: world for world in client.get("/v1/worlds").json()["worlds"]}
    assert listed.keys() == {"broken", "island", "my île"} and "damaged" in listed["broken"]["error"]
    facts = client.get("/v1/worlds/my île?revision=1").json()
    assert (facts["size"], facts["chunks"], facts["max_zoom"]) == ([701, 467], [22, 8, 15], 2)
    assert client.get(f"{WORLD}/palette").json()["palette"] == list(island.palette)
    assert [layer["name"] for layer in client.get(f"{WORLD}/layers").json()["layers"]] == list(island.layers)


@pytest.mark.parametrize("name", ["none", "%2E%2E", "..%5Cworlds%5Cisland", "a%00b", "é" * 200])
def test_a_name_is_never_a_path(client, data, name):
    shutil.copy(data / "worlds/island/world.json", data)
    assert client.get(f"/v1/worlds/{name}").status_code == 404
