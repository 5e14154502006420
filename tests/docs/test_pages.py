"""The docs are true: their examples run, their links lead somewhere, and their tables are the code's."""

import re
import runpy

import pytest

from tests.support import ROOT, examples
from worldbake import bake
from worldbake_flows.database import tables
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.store.format.layers import LAYERS
from worldbake_pipeline.store.format.manifest import COMPACTED_VERSION, FORMAT_VERSION
from worldbake_pipeline.toolkit import heightmap

DOCS = ROOT / "docs"


@pytest.mark.slow
@pytest.mark.parametrize("page", ["worlds.md", "weather.md", "steps.md", "life.md"])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = examples(page, "python")
    assert blocks
    for code in blocks:
        exec(code, {})


@pytest.mark.slow
def test_the_fluid_examples_run_in_turn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bake("volcanic", "worlds/volcano", overrides={"size": 256}).close()
    exec("\n".join(examples("fluids.md", "python")), names := {})
    assert names["done"].at_rest and names["done"].voxels > 64
    assert names["water_meta"][201, 2, 2] and not names["simulator"].busy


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


def test_the_format_versions_are_the_codes():
    stated = re.findall(r"(?m)^\| .+ \| (\d+) \| .+ \|$", (DOCS / "compatibility.md").read_text())
    versions = COMPACTED_VERSION, FORMAT_VERSION, tables.VERSION, COMPACTED_VERSION, heightmap.FORMAT_VERSION
    assert stated == list(map(str, versions))


def anchors(page):
    """Of its headings, as GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
