"""The docs are true: their examples run, their links lead somewhere, and their tables are the code's."""

import re
import runpy

import pytest

from tests.support import ROOT
from worldbake_pipeline.loading.recipes import load_recipe
from worldbake_pipeline.store.layers import LAYERS

DOCS = ROOT / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", ["worlds.md", "weather.md", "steps.md", "life.md"])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = examples(page, "python")
    assert blocks
    for code in blocks:
        exec(code, {})


def test_the_example_recipe_loads(tmp_path):
    (tmp_path / "example.toml").write_text(examples("recipes.md", "toml")[0])
    assert load_recipe(tmp_path / "example.toml").size == (3000, 2000)


def test_the_example_of_own_life_loads(tmp_path):
    (tmp_path / "example.toml").write_text(examples("life.md", "toml")[0])
    forest = load_recipe(tmp_path / "example.toml").life.biomes["forest"]
    assert (forest.species["birch"], forest.species["oak"]) == (0, 6)


def test_the_key_reference_is_current():
    for path, text in runpy.run_path(DOCS / "scripts" / "recipe_keys.py")["pages"]().items():
        assert path.read_text() == text, "run docs/scripts/recipe_keys.py"


@pytest.mark.parametrize("layer", LAYERS.values(), ids=LAYERS)
def test_each_layer_is_described(layer):
    row = rf"\| `{layer.name}` \| {layer.dtype} `[^`]*` \| {re.escape(layer.meaning)} \|"
    assert re.search(row, (DOCS / "worlds.md").read_text())


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
