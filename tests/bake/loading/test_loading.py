import json

import numpy as np
import pytest

from tests.support import worldbake
from worldbake import InputError
from worldbake_pipeline.bake.loading.recipes import load_recipe, parse_assignment
from worldbake_pipeline.base import documents
from worldbake_pipeline.recipe.model import SizedRecipe

TOML = '# Île\nseed = 7\nsize = [64, 32]\ncell_size = 2.5\n[[landscape.base]]\nfbm = { noise = "gradient" }\n'
YAML = "# Île\nseed: 7\nsize: [64, 32]\ncell_size: 2.5\nlandscape:\n  base:\n  - fbm: {noise: gradient}\n"
KEYS = {"seed": 7, "size": [64, 32], "cell_size": 2.5, "landscape": {"base": [{"fbm": {"noise": "gradient"}}]}}
SAVED = {
    "clean": str.encode,
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "upper case": lambda text: text.upper().encode(),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "decimal comma": lambda text: text.replace("2.5", "2,5").encode(),
    "quoted decimal comma": lambda text: text.replace("2.5", '"2,5"').encode(),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("suffix", ["TOML", "yml", "json"])
def test_recipes_as_people_save_them(tmp_path, suffix, way):
    text = {"TOML": TOML, "yml": YAML, "json": json.dumps(KEYS, indent=1)}[suffix]
    (tmp_path / f"mon île.{suffix}").write_bytes(SAVED[way](text))
    assert load_recipe(tmp_path / f"mon île.{suffix}") == load_recipe(KEYS)


def test_paths_start_from_the_recipe_and_those_of_overrides_from_here(tmp_path, monkeypatch):
    (tmp_path / "recipes" / "relevés 1").mkdir(parents=True)
    np.save(tmp_path / "recipes" / "relevés 1" / "a.npy", np.ones((20, 30)))
    np.save(tmp_path / "b.npy", np.ones((40, 16)))
    text = "[landscape]\nfile = 'relevés 1\\a.npy'\nbase = [{ fbm = {}, mask = { file = 'm.png' } }]"
    (tmp_path / "recipes" / "r.toml").write_text(text, "utf-8")
    monkeypatch.chdir(tmp_path)
    recipe = load_recipe("recipes/r.toml")
    assert recipe.size == (30, 20) and recipe.landscape.base[0].mask.file == tmp_path / "recipes" / "m.png"
    assert load_recipe("recipes/r.toml", {"landscape.file": "b.npy"}).size == (16, 40)


def test_overrides_leave_their_siblings():
    typed = ["SEED=18446744073709551615", "size=64x32", " droplets.density = 0,5", "splat.snow.height=[0.9, 1]"]
    recipe, plain = load_recipe("island", dict(map(parse_assignment, typed))), load_recipe("island")
    assert (recipe.seed, recipe.size, recipe.droplets.density) == (2**64 - 1, (64, 32), 0.5)
    assert (recipe.splat.snow.height, recipe.splat.snow.slope) == ((0.9, 1), plain.splat.snow.slope)
    assert recipe.landscape == plain.landscape
    layers = load_recipe({}, dict([parse_assignment("landscape.base=[{voronoi: {points: 9}, weight: 2}]")]))
    assert layers.landscape.base[0].voronoi.points == 9


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("seed", "expected KEY=VALUE"),
        ("sed=1", "--set: sed: unknown key. Did you mean seed?"),
        ("land=1", "Did you mean landscape.land?"),
        ("seed=-1", "--set: seed: should be greater than or equal to 0"),
        ("size=[8, 64]", "--set: size: should be greater than or equal to 16"),
        ("cell_size=nan", "--set: cell_size: should be a finite number"),
        ("cell_size=1,500", "write 1500 or 1.500"),
        ("droplets=0", "must be a table of keys, such as droplets."),
        ("landscape.amplify=4", "amplify needs a file"),
        ("landscape.stream_power.strength=0", "needs a base or a file"),
        ("landscape.height_range=[5, 1]", "landscape.height_range: the first number must be below"),
        ("landscape.base=[{fbm: {}}, {weight: 1}]", "--set: landscape.base[1]: needs exactly one of fbm"),
        ("landscape.base=[{fbm: {octaves: 99}}]", "landscape.base[0].fbm.octaves: should be less than or equal to 32"),
        ("landscape.base=[{fbm: {octaves: true}}]", "true and false are not values"),
        ("landscape.base=[{fmb: {}}]", "Did you mean landscape.base.fbm?"),
        ("landscape.base=[{generator: os.system}]", "takes a Python object"),
        ("landscape.file=gone.tif", "gone.tif: cannot be read"),
    ],
)
def test_a_validation_error_names_its_key_and_cause(assignment, message):
    with pytest.raises(InputError) as caught:
        load_recipe({}, dict([parse_assignment(assignment)]))
    assert message in str(caught.value)


ALIASES = "a0: &a0 [1, 1]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
FAULTY = {
    "empty": ("r.toml", " \n", "the file is empty"),
    "large": ("r.toml", "#" * (documents.MAX_BYTES + 1), "larger than the limit"),
    "cut short": ("r.toml", "seed = 1\nsize = [64,", "not valid TOML"),
    "twice": ("r.json", '{"seed": 1, "Seed": 2}', "given twice"),
    "list": ("r.json", "[1]", "must hold keys"),
    "deep JSON": ("r.json", "[" * 100_000, "levels of nesting"),
    "deep TOML": ("r.toml", "a" + ".a" * 20 + " = 1", "levels of nesting"),
    "deep YAML": ("r.yaml", "a: " + "[" * 100_000, "levels of nesting"),
    "aliases": ("r.yaml", ALIASES, "20,000 values"),
    "code": ("r.yaml", "seed: !!python/name:os.getcwd", "not valid YAML"),
    "layers": ("r.toml", "[[landscape.base]]\nfbm = {}\n" * 33, "at most 32"),
    "suffix": ("r.txt", "seed = 1", "not a recipe or an elevation file"),
}


@pytest.mark.parametrize("fault", FAULTY)
def test_invalid_files_are_refused_by_name(tmp_path, fault):
    name, text, cause = FAULTY[fault]
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        load_recipe(tmp_path / name)


def test_a_stored_recipe_validates_after_its_files_are_gone(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((20, 30)))
    base = [{"file": tmp_path / "a.npy", "mask": {"island": {}}}]
    recipe = load_recipe({"landscape": {"file": tmp_path / "a.npy", "amplify": 2, "base": base}})
    stored = json.loads(recipe.model_dump_json())
    assert load_recipe(stored) == recipe
    (tmp_path / "a.npy").unlink()
    assert SizedRecipe.model_validate(stored) == recipe


def test_the_command_line_exits_with_2_and_a_suggestion(tmp_path):
    result = worldbake("bake", "iland", cwd=tmp_path)
    assert result.returncode == 2 and "Did you mean island?" in result.stderr
    assert not list(tmp_path.iterdir())
