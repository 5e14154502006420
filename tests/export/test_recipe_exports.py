import json

import pytest
from pydantic import TypeAdapter, ValidationError

from worldbake import InputError, bake
from worldbake_pipeline.export.common.archive import stream_zip
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.export.recipe_exports import changed_exports, write_recipe_exports
from worldbake_pipeline.recipe.exports import Exports

pytestmark = pytest.mark.slow

listed = TypeAdapter(Exports).validate_python


def test_each_export_goes_in_the_worlds_own_folder(island_copy):
    exports = listed(["geotiff", {"format": "unity", "name": "bay", "window": [0, 0, 33, 33]}])
    written = write_recipe_exports(island_copy, exports)
    assert written == [island_copy.path / "exports" / name for name in ("geotiff", "bay")]
    assert [read_sidecar(folder)["format"] for folder in written] == ["geotiff", "unity"]


def test_a_recipes_exports_follow_each_bake(tmp_path):
    (tmp_path / "blocks.toml").write_text('game = "mine"')
    (tmp_path / "recipe.toml").write_text('size = 64\nexports = [{format = "luanti", mapping.file = "blocks.toml"}]')
    for seed in (1, 2):
        world = bake(tmp_path / "recipe.toml", tmp_path / "world", overrides={"seed": seed})
        sidecar = read_sidecar(world.path / "exports" / "luanti")
        assert (sidecar["revision"], sidecar["game"]) == (seed, "mine")


def test_no_bake_touches_an_export_that_was_played_in(tmp_path):
    keys, out = {"size": 32, "exports": ["luanti"]}, tmp_path / "exports" / "luanti"
    bake("island", tmp_path, overrides=keys).close()
    assert changed_exports(tmp_path) == []
    for name in ("map.sqlite", "players.sqlite"):
        (out / name).write_text("played")
    with pytest.raises(InputError, match=r"the world is baked.*move it away.*`worldbake export --discard-changes`"):
        bake("island", tmp_path, overrides=keys | {"seed": 2}, discard_changes=True)
    assert (out / "map.sqlite").read_text() == (out / "players.sqlite").read_text() == "played"
    assert changed_exports(tmp_path) == ["exports/luanti/map.sqlite", "exports/luanti/players.sqlite"]
    with pytest.raises(InputError, match=r"map\.sqlite was changed"):
        stream_zip(out, "download")


def test_one_that_fails_stops_no_other(island_copy):
    with pytest.raises(InputError, match="the world is baked, but its export unity failed: window"):
        write_recipe_exports(island_copy, listed([{"format": "unity", "window": [0, 0, 9999, 9]}, "geotiff"]))
    assert [path.name for path in (island_copy.path / "exports").iterdir()] == ["geotiff"]


def test_a_list_may_be_text():
    assert [export.format for export in listed("Luanti, gltf")] == ["luanti", "gltf"]


@pytest.mark.parametrize("exports", [["unity", "unity"], [{"format": "unity", "name": "../up"}]])
def test_names_are_distinct_and_never_paths(exports):
    with pytest.raises(ValidationError):
        listed(exports)


def test_a_stored_recipe_that_lacks_the_optional_keys_is_not_published_again(tmp_path):
    keys = {"size": 32, "exports": ["hdf5"]}
    bake("island", tmp_path, overrides=keys).close()
    manifest = json.loads((tmp_path / "world.json").read_bytes())
    for key in ("url", "to_scale", "layers", "max_error", "fit"):
        del manifest["recipe"]["exports"][0][key]
    (tmp_path / "world.json").write_text(json.dumps(manifest))
    with bake("island", tmp_path, overrides=keys) as world:
        assert world.revision == read_sidecar(tmp_path / "exports" / "hdf5")["revision"] == 1
