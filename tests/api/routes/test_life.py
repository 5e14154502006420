import numpy as np
import pytest


def test_the_definitions_come_in_the_order_of_the_layers_values(client, island):
    life = client.get("/v1/worlds/island/life").json()
    for key, names in (("blocks", island.palette), ("biomes", island.biomes), ("species", island.species)):
        assert [entry["name"] for entry in life[key]] == list(names)
    blocks = {block["name"]: block for block in life["blocks"]}
    assert {name: block["kind"] for name, block in blocks.items()} == island.block_kinds
    assert (blocks["fern"]["shape"], blocks["fern"]["fallback"]) == ("cross", "tall_grass")


def test_a_windows_instances_are_those_of_python(client, island):
    for window in ({"x": 250, "z": 200, "width": 150, "depth": 90}, {}):
        found, expected = client.get("/v1/worlds/island/instances", params=window).json(), island.instances(**window)
        assert found.keys() == expected.keys() and len(found["x"]) > 10
        for name, values in expected.items():
            assert np.allclose(found[name], values, rtol=0, atol=1e-4), name


@pytest.mark.parametrize(("query", "problem"), [("width=1025", "1024"), ("x=700&width=2", "not inside"), ("z=-1", "z")])
def test_a_window_that_is_too_wide_or_outside_is_refused(client, query, problem):
    reply = client.get(f"/v1/worlds/island/instances?{query}")
    assert reply.status_code == 422 and problem in reply.json()["detail"]
