import json
import re

import numpy as np
import pytest
from PIL import Image

from worldbake import InputError, bake, fluids
from worldbake.fluids import make_catalogue
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.fluids.textures import build_atlas
from worldbake_pipeline.recipe import fluid_library
from worldbake_pipeline.recipe.model import SizedRecipe

REACTION = '[[reactions]]\nid = "a"\nwith = "water"\nresult = "mud"\n'
BAD = {
    "colour = 1": "colour: unknown field",
    "[flow]\nspeed = 1": "flow.speed: unknown field",
    "flow = 3": "flow: must be a table",
    "solid = true": "a fluid is never solid",
    "[flow]\ninterval = 0": "flow.interval: should be greater than or equal to 1",
    "[flow]\nloss = 8": "flow.loss: should be less than or equal to 7",
    "[flow]\nmax_loss = 8": "flow.max_loss: should be less than or equal to 7",
    "[flow]\nrenewal = 5": "flow.renewal: should be less than or equal to 4",
    "[appearance]\nopacity = nan": "appearance.opacity: should be a finite number",
    "[appearance]\nemission = [16, 0, 0]": "appearance.emission.0: should be less than or equal to 15",
    "[appearance]\nanimation_speed = -1": "appearance.animation_speed: should be greater than or equal to 0",
    "[underwater]\nabsorption = [0, 17, 0]": "underwater.absorption.1: should be less than or equal to 16",
    "[underwater]\nscatter = [0, 0, 1.5]": "underwater.scatter.2: should be less than or equal to 1",
    "[movement]\ndrag = inf": "movement.drag: should be a finite number",
    "[textures]\nstill = {}": "textures.still: needs a file",
    'blocks = ["water"]': "blocks: water is a fluid",
    REACTION * 2: "reactions: the id 'a' is used twice",
    REACTION.replace('"a"', '""'): "reactions.0.id: must be 1 to 128 bytes",
    REACTION.replace('"a"', f'"{"é" * 65}"'): "reactions.0.id: must be 1 to 128 bytes",
    REACTION.replace('id = "a"\n', ""): "reactions.0.id: Field required",
    REACTION.replace("water", "watr"): "with: no fluid is called watr. Did you mean water?",
    REACTION.replace("water", "stone"): "with: no fluid is called stone",
    REACTION.replace("water", "water:3"): "reactions.0.with:",
    REACTION.replace("water", "acid"): "with: must be another fluid",
    REACTION.replace("mud", "stoen"): "result: no block is called stoen. Did you mean stone?",
    REACTION.replace("mud", "molten"): "result: must be an ordinary block or air",
    REACTION + 'self_state = "frozen"': "reactions.0.self_state: should be 'any', 'source', 'flowing' or 'falling'",
    REACTION + "priority = 32768": "reactions.0.priority: should be less than or equal to 32767",
    "[flow": "not valid TOML",
}


def recipe_with(folder, text):
    (folder / "acid.toml").write_text(text, encoding="utf-8")
    (folder / "recipe.toml").write_text('size = 32\n[fluids.definitions.acid]\nfile = "acid.toml"')
    return folder / "recipe.toml"


@pytest.mark.parametrize(("text", "reason"), BAD.items(), ids=range(len(BAD)))
def test_a_bad_definition_is_refused_with_its_file_and_reason(tmp_path, text, reason):
    with pytest.raises(InputError, match=rf"acid\.toml: .*{re.escape(reason)}"):
        load_recipe(recipe_with(tmp_path, text))


@pytest.mark.parametrize(
    ("section", "reason"),
    [
        ({"definitions": {"stone": {}}}, "stone is an ordinary block"),
        ({"definitions": {"a b": {}}}, "a fluid's name is"),
        ({"definitions": {"acid": 3}}, "acid: must be a table"),
        ({"definitions": {"acid": {"file": "absent.toml"}}}, "absent.toml: cannot be read"),
        ({"definitions": {f"f{number}": {} for number in range(31)}}, "limit of 32 fluids"),
        ({"springs": [{"fluid": "lava", "at": [1, 1]}]}, "springs.0.fluid: no fluid is called lava"),
        ({"springs": [{"at": "summit"}]}, 'must be [x, z] or "crater"'),
    ],
)
def test_a_bad_section_is_refused(section, reason):
    with pytest.raises(InputError, match=re.escape(reason)):
        load_recipe({"fluids": section})


def test_a_file_as_people_save_it_gives_the_same_fluid(tmp_path):
    recipe = recipe_with(tmp_path, REACTION + 'self_state = "source"')
    clean = load_recipe(recipe).fluids
    text = '[[Reactions]]\r\nid = "a"\r\nWith = "Water"\r\nresult = "MUD "\r\nself_state = "Source"\r\n'
    (tmp_path / "acid.toml").write_bytes(text.encode("utf-8-sig"))
    assert load_recipe(recipe).fluids == clean


def test_setting_one_key_of_water_keeps_the_rest():
    water = load_recipe("island", {"fluids.definitions.water.flow.renewal": "2"}).fluids.definitions["water"]
    usual = make_catalogue().fluids["water"]
    assert (water.flow.renewal, usual.flow.renewal) == (2, None)
    assert water.model_copy(update={"flow": usual.flow}) == usual


def test_variants_map_to_their_source_and_only_sources_are_placeable():
    catalogue = make_catalogue()
    water = [variant for variant in catalogue.variants.values() if variant.source == "water"]
    assert [variant.name for variant in water] == ["water", *(f"water:{n}" for n in range(1, 8)), "water:falling"]
    assert [name for name, variant in catalogue.variants.items() if variant.placeable] == ["molten", "water"]


def test_the_fingerprint_follows_the_content_and_not_its_order_or_place(tmp_path):
    def fingerprint(order=1, folder="one", shade=0, **flow):
        (tmp_path / folder).mkdir(exist_ok=True)
        Image.new("L", (4, 4), shade).save(image := tmp_path / folder / "oil.png")
        reactions = [{"id": name, "with": "oil", "result": "mud"} for name in "ab"[::order]]
        declared = [
            ("acid", {"reactions": reactions, "flow": flow}),
            ("oil", {"textures": {"still": {"file": str(image)}}}),
        ]
        return make_catalogue(dict(declared[::order])).fingerprint

    assert fingerprint() == fingerprint(-1) == fingerprint(folder="two") == fingerprint(loss=1)
    assert len({fingerprint(), fingerprint(loss=2), fingerprint(shade=9), make_catalogue().fingerprint}) == 4


def strip(path, frames, side=16):
    Image.fromarray(np.arange(frames, dtype=np.uint8).repeat(side * side).reshape(-1, side)).save(path)
    return {"file": str(path)}


def atlas_of(**textures):
    declared = make_catalogue({name: {"textures": {"still": image}} for name, image in textures.items()}).fluids
    return build_atlas({name: declared[name] for name in textures})


def test_a_strip_becomes_frames_and_serves_both_roles(tmp_path):
    Image.new("RGB", (50, 70), (9, 8, 7)).save(tmp_path / "odd.bmp")
    atlas = atlas_of(acid=strip(tmp_path / "a.png", 5, 64), oil={"file": str(tmp_path / "odd.bmp")})
    assert atlas.layers.shape == (6, 32, 32, 4) and not atlas.warnings
    assert atlas.places["acid"] == {role: {"layer": 0, "frames": 5} for role in ("still", "flowing")}
    assert atlas.layers[:, 31, 31].tolist() == [*([n, n, n, 255] for n in range(5)), [9, 8, 7, 255]]


def test_a_strip_that_does_not_fit_keeps_its_first_frame(tmp_path):
    atlas = atlas_of(**{name: strip(tmp_path / f"{name}.png", 70 if name == "a" else 64) for name in "abcde"})
    assert [place["still"]["frames"] for place in atlas.places.values()] == [64, 64, 64, 1, 1]
    assert len(atlas.warnings) == 3


def test_a_missing_oversized_or_damaged_image_gives_a_warning_and_a_placeholder(tmp_path):
    Image.new("1", (5000, 5000)).save(tmp_path / "huge.png")
    (tmp_path / "damaged.png").write_text("not a picture")
    atlas = atlas_of(**{name: {"file": str(tmp_path / f"{name}.png")} for name in ("absent", "damaged", "huge")})
    assert atlas.layers[:, 0, 0].tolist() == [[255, 0, 255, 255]] * 3
    for warning, words in zip(atlas.warnings, ("no such file", "not a readable image", "limit"), strict=True):
        assert ".png" in warning and words in warning


def test_one_file_adds_a_fluid_and_the_world_keeps_it(tmp_path, caplog):
    strip(tmp_path / "acid.png", 3)
    textures = '[textures]\nstill = { file = "acid.png" }\nflowing = { file = "lost.png" }\n'
    text = 'blocks = ["salt"]\n[flow]\nloss = 3\n' + textures + REACTION.replace("mud", "salt")
    world = bake(recipe_with(tmp_path, text), tmp_path / "world")
    assert "fluid acid: textures.flowing: lost.png: no such file" in caplog.text
    for name in ("acid.toml", "acid.png"):
        (tmp_path / name).unlink()

    stored = SizedRecipe.model_validate(json.loads((world.path / "world.json").read_text())["recipe"])
    catalogue = fluids.catalogue(world)
    assert world.palette[-2:] == ("acid", "salt") and catalogue.fluids["acid"].flow.loss == 3
    assert catalogue.fingerprint == world.manifest.fluids.fingerprint
    assert catalogue.fingerprint == fluids.Catalogue(stored.fluids.definitions, world.palette).fingerprint
    atlas = fluids.atlas(world)
    assert atlas.places["acid"]["still"] == {"layer": 0, "frames": 3} and atlas.layers[2, 0, 0, 0] == 2
    assert atlas.places["molten"]["flowing"]["frames"] == 16


@pytest.mark.parametrize("off", [False, None, "false", "Off"])
def test_underwater_is_on_unless_it_is_turned_off(off):
    def underwater(name, **keys):
        return make_catalogue({name: keys}).fluids[name].underwater

    assert underwater("acid").absorption == (0.12, 0.065, 0.035)
    assert underwater("acid", underwater=True) == underwater("acid")
    assert underwater("molten", underwater=True) == underwater("molten") != underwater("acid")
    assert underwater("acid", underwater=off) is underwater("water", underwater=off) is None


@pytest.mark.parametrize("name", ["water:3", "water:falling", "a:b:c", ":acid", "mymod:", "my mod:acid"])
def test_a_name_that_could_be_a_variant_or_is_malformed_is_refused(name):
    with pytest.raises(InputError, match="name"):
        make_catalogue({name: {}})


def test_the_names_of_life_have_no_namespace():
    with pytest.raises(InputError, match="should match pattern"):
        load_recipe("island", {"life.blocks.mymod:tin.fallback": "stone"})


def test_a_folder_of_config_is_a_namespace(tmp_path, monkeypatch):
    (tmp_path / "mymod").mkdir()
    (tmp_path / "mymod" / "acid.toml").write_text("flow.loss = 3")
    monkeypatch.setattr(fluid_library, "BUNDLED", tmp_path)
    monkeypatch.setattr(fluid_library, "_bundled_fluids", fluid_library._bundled_fluids.__wrapped__)
    assert fluid_library.load_definitions({})["mymod:acid"].flow.loss == 3
