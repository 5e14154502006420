import numpy as np
import pytest

from worldbake import bake
from worldbake_pipeline.store.reading.life import world_life

pytestmark = pytest.mark.slow

IDS = {"air": 0, "grass": 1, "dirt": 2, "mud": 2, "stone": 3, "deepslate": 3, "sand": 4, "gravel": 5, "snow": 6}
IDS |= {"bedrock": 8, "water": 9}


def column(client, cx, cz):
    """Blocks and water_meta as [y, z, x], by the layout's own formula."""
    reply = client.get(f"/v1/worlds/island/columns/{cx}/{cz}")
    assert reply.status_code == 200 and len(reply.content) == 2 * 131_072
    y, z, x = np.indices((512, 16, 16))
    return np.frombuffer(reply.content, np.uint8).reshape(2, -1)[:, (x * 512 + y) * 16 + z]


def test_a_column_holds_the_worlds_blocks_and_its_moving_water(client, island):
    stored = island.read("water_meta")
    flowing = (stored > 0) & (stored < 8)
    cz, cx = np.argwhere(flowing.any(axis=0))[0] // 16
    here = np.s_[:, 16 * cz : 16 * cz + 16, 16 * cx : 16 * cx + 16]
    blocks, meta = column(client, cx, cz)
    chains = map(world_life(island.manifest).fallbacks, island.palette)
    ids = np.array([next((IDS[name] for name in chain if name in IDS), IDS["stone"]) for chain in chains])
    assert np.array_equal(blocks[:256], ids[island.read("blocks")[here]]) and not blocks[256:].any()
    touching = np.any([np.roll(flowing, shift, axis)[here] for axis in range(3) for shift in (-1, 0, 1)], axis=0)
    assert np.array_equal(meta[:256], stored[here] * touching) and meta.any()


def test_molten_is_stone_unless_the_mapping_names_it(client, data, island):
    y, z, x = np.argwhere(island.read("blocks") == island.palette.index("molten"))[0]
    assert column(client, x // 16, z // 16)[:, y, z % 16, x % 16].tolist() == [IDS["stone"], 0]
    (data / "mappings").mkdir()
    (data / "mappings" / "columns.toml").write_text("[blocks]\nmolten = 11\n")
    assert column(client, x // 16, z // 16)[0, y, z % 16, x % 16] == 11


def test_the_sea_is_still_and_past_the_edge_is_air(client):
    blocks, meta = column(client, 43, 29)
    assert (blocks[46, :3, :13] == 9).all() and not meta.any()
    assert not blocks[:, 3:].any() and not blocks[:, :, 13:].any()
    assert {client.get(f"/v1/worlds/island/columns/{place}").status_code for place in ("44/0", "0/-1")} == {404}


def test_the_data_folder_can_change_the_mapping(client, data):
    (data / "mappings").mkdir()
    (data / "mappings" / "columns.toml").write_text("[blocks]\nbedrock = 77\n")
    blocks, _ = column(client, 0, 0)
    assert (blocks[0] == 77).all() and (blocks[46] == 9).all()


def test_a_column_that_is_too_tall_is_refused_and_not_cut_off(client, data):
    bake("island", data / "worlds" / "tall", overrides={"size": 64, "voxels.height": 544, "voxels.bare": True}).close()
    edits = [{"x": 1, "y": 512, "z": 1, "block": "stone"}, {"x": 48, "y": 511, "z": 48, "block": "stone"}]
    client.post("/v1/worlds/tall/edits", json={"edits": edits})
    refusal = client.get("/v1/worlds/tall/columns/0/0")
    assert refusal.status_code == 422 and "above y=511" in refusal.json()["detail"]
    assert client.get("/v1/worlds/tall/columns/3/3").content[511 * 16] == IDS["stone"]
