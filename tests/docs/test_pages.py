"""The docs match the code: their examples run, and their links, paths, names and tables are current."""

import ast
import re
import runpy

import pytest

from tests.support import ROOT, examples
from worldbake import bake
from worldbake_flows.database import tables
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.store.format.layers import LAYERS
from worldbake_pipeline.store.format.manifest import COMMITS_VERSION, COMPACTED_VERSION, PARTIAL_VERSION
from worldbake_pipeline.toolkit import heightmap

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
SOURCE_ROOTS = [
    ROOT / folder
    for folder in (
        "",
        "pipeline/worldbake_pipeline",
        "flows/worldbake_flows",
        "api/worldbake_api",
        "api/worldbake_api/viewer",
    )
]


@pytest.mark.slow
@pytest.mark.parametrize("page", ["worlds.md", "weather.md", "steps.md", "life.md", "growing.md", "engines.md"])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = examples(page, "python")
    assert blocks
    for code in blocks:
        exec(code, {})


@pytest.mark.slow
def test_the_fluid_and_edit_examples_run_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bake("volcanic", "worlds/volcano", overrides={"size": 256}).close()
    exec("\n".join(examples("edits.md", "python") + examples("fluids.md", "python")), names := {})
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
    worlds = COMPACTED_VERSION, PARTIAL_VERSION, COMMITS_VERSION
    versions = *worlds, tables.VERSION, COMPACTED_VERSION, heightmap.FORMAT_VERSION
    assert stated == list(map(str, versions))


def anchors(page):
    """The anchors that GitHub makes from a page's headings."""
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_source_paths_exist(page):
    """User pages also name users' files, so there only scripts and the repository's folders are checked."""
    text = re.sub(r"(?s)```.*?```", "", page.read_text())
    paths = re.findall(r"`([\w.-]+/[\w./-]*)`", text)
    if page.name not in ("code-tour.md", "development.md"):
        paths = [path for path in paths if re.match(r"(tests|config|docs|api)/|.*\.(py|js)$", path)]
    paths += [module.replace(".", "/") + ".py" for module in re.findall(r"-m (\w+\.[\w.]+)", page.read_text())]
    assert [path for path in paths if not any((root / path).exists() for root in SOURCE_ROOTS)] == []


def definitions(nodes):
    """The functions, classes and variables that some statements define, by name."""
    targets = ((node, target) for node in nodes for target in getattr(node, "targets", [getattr(node, "target", node)]))
    return {getattr(target, "name", getattr(target, "id", None)): node for node, target in targets}


def test_each_name_in_the_code_tour_is_defined_in_the_file_that_it_links_to():
    links = re.findall(r"\[`([\w.]+)`\]\((\S+?\.py)\)", (DOCS / "code-tour.md").read_text())
    assert len(links) > 20
    for name, file in links:
        node = ast.parse((DOCS / file).read_text())
        for part in name.split("."):
            node = definitions(node.body).get(part)
            assert node, f"{file} has no {name}"
