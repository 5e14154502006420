"""The manual's examples, as files and as uploads."""

import shutil

import pytest
from fastapi.testclient import TestClient

from tests.life.structures.samples import WRITTEN
from tests.life.structures.test_schematics import TREE
from tests.support import examples
from worldbake_api.app import create_app
from worldbake_flows.settings import load_settings
from worldbake_pipeline.bake.loading.recipes import load_recipe

RECIPE, _, DESIGN = examples("structures.md", "toml")
FILES = {"inn.schem": "version_3.schem", "hut.litematic": "backward.litematic", "shed.nbt": "structure.nbt"}


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "files").mkdir()
    for name, sample in FILES.items():
        shutil.copy(WRITTEN / sample, folder / name)
    (folder / "elm.mts").write_bytes(TREE)
    (folder / "shrine.toml").write_text(DESIGN)
    (folder / "recipe.toml").write_text(RECIPE + 'shrine = { file = "shrine.toml" }\n')
    return folder


def test_the_examples_load(folder):
    rules = (recipe := load_recipe(folder / "recipe.toml")).life.structures
    assert recipe.model_dump()["features"][0]["name"] == "inn", "`submit` renames the file"
    assert list(rules) == ["dungeon", "wreck", "hut", "elm", "shrine"]
    assert (rules["wreck"].site, rules["wreck"].spacing, rules["shrine"].site) == ("sea_floor", 200, "summit")


def test_the_service_takes_schematics_as_uploads_and_never_as_paths(folder, tmp_path):
    with TestClient(create_app(load_settings(data=tmp_path / "data")), base_url="http://127.0.0.1") as client:
        for name in (*FILES, "elm.mts", "shrine.toml"):
            assert client.put(f"/v1/uploads/{name}", content=(folder / name).read_bytes()).status_code == 201
        refused = client.put("/v1/uploads/bad.schem", content=(folder / "inn.schem").read_bytes()[:-40])
        assert (refused.status_code, refused.json()["detail"]) == (
            422,
            "bad.schem: cannot be read as a schematic: it is cut short.",
        )

        def post(route, file, **more):
            rules = {"hut": {"file": [file, "shed.nbt"]}, "shrine": {"file": "shrine.toml"}}
            inn = {"kind": "structure", "file": "inn.schem", "at": [99, 99]}
            return client.post(
                route, json={"recipe": {"size": 256, "features": [inn], "life": {"structures": rules}}} | more
            )

        assert "must be the name of an upload" in post("/v1/bakes", str(folder / "elm.mts"), world="a").text
        checked = post("/v1/recipes/check", "hut.litematic")
        assert checked.json()["recipe"]["features"][0]["file"] == "inn.schem" and str(tmp_path) not in checked.text
        assert post("/v1/bakes", "hut.litematic", world="a").status_code == 202
        assert client.delete("/v1/uploads/shed.nbt").status_code == 409
