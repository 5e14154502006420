"""What must hold for every row of the region's table, so that a new row is tested by being added."""

import functools
import itertools
import operator
import re
import shutil
import subprocess
import sys
import weakref

import numpy as np
import PIL.Image
import pytest
from pydantic import BaseModel

from tests.support import ROOT, SMALL
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.stages.sources import SOURCES
from worldbake_pipeline.bake.steps.evaluator import StepEvaluator, steps_between
from worldbake_pipeline.bake.steps.spec import StepSpec
from worldbake_pipeline.bake.steps.table import REGION_STEPS
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import CHUNK
from worldbake_pipeline.voxels.rock import Rock
from worldbake_pipeline.voxels.runs import split_by_chunk

every_row = pytest.mark.parametrize("row", REGION_STEPS, ids=lambda row: row.name)


@pytest.fixture(scope="module")
def plan(island):
    return make_plan(load_recipe("island", SMALL), island.path)


def run(plan, row, window):
    """A row's values in a window, from the table as far as that row."""
    table = steps_between(plan.table, plan.table[0].name, row.name)
    steps = StepEvaluator(
        table, row.outputs, plan.recipe, window, plan.window, functools.cache(lambda name: SOURCES[name].load(plan))
    )
    return {name: steps[name] for name in row.outputs if name not in row.facts.split()}


def in_window(value, outer, window):
    """Any value of a step over `outer`, as something to compare over `window`."""
    if isinstance(value, np.ndarray):
        return value[window.within(outer)].tobytes()
    if hasattr(value, "chunks"):
        return {place: pair.tobytes() for places, pair in value.chunks(window) for place in places}
    if isinstance(value, Rock):
        return value.patterns.tobytes(), value.key
    pieces, spans = split_by_chunk([value], window, 256)
    x, z = pieces >> 17 & 31, pieces >> 22 & 31
    chunks = np.repeat(np.argwhere(np.ones(spans.shape[:3])), np.diff(spans).ravel(), axis=0)
    inside = (32 * chunks[:, 2] + x < window.width) & (32 * chunks[:, 1] + z < window.depth)
    return pieces[inside].tolist(), chunks[inside].tolist()


@every_row
def test_a_window_equals_the_same_cells_of_a_larger_one(plan, island, row):
    whole = run(plan, row, plan.window)
    assert whole or row.facts
    rivers, random = island.rivers, np.random.default_rng(5)
    places = [
        (0, 0),
        (672, 448),
        *zip(*random.permutation(np.column_stack([rivers["x"], rivers["z"]]))[:6].T, strict=True),
    ]
    for x, z in places:
        window = Window(int(x), int(z), 40, 20).snapped(CHUNK).clipped(plan.window)
        for name, value in run(plan, row, window).items():
            assert in_window(value, window, window) == in_window(whole[name], plan.window, window), (name, window)


def changes(value, picture):
    """Copies of a setting that each differ from it in one leaf, with that leaf's name."""
    if isinstance(value, BaseModel):
        for name, part in value:
            yield from (
                (f".{name}{leaf}", value.model_copy(update={name: new})) for leaf, new in changes(part, picture)
            )
    elif isinstance(value, dict):
        for name, part in value.items():
            yield from ((f".{name}{leaf}", value | {name: new}) for leaf, new in changes(part, picture))
    elif isinstance(value, tuple):
        yield "", (*value, *value[-1:]) or (1,)
        for at, part in enumerate(value):
            yield from ((f"[{at}]{leaf}", (*value[:at], new, *value[at + 1 :])) for leaf, new in changes(part, picture))
    else:
        yield "", not value if isinstance(value, bool) else value + 1 if isinstance(value, int | float) else picture


@every_row
@pytest.mark.filterwarnings("ignore:Pydantic serializer")
def test_changing_any_setting_that_it_uses_changes_its_key_and_no_other_does(plan, row, tmp_path):
    PIL.Image.new("L", (4, 4)).save(picture := tmp_path / "picture.png")
    key, used, changed = row.key(plan.recipe), row.uses.split(), set()
    for leaf, recipe in changes(plan.recipe, str(picture)):
        if re.search(r"^.life.(blocks|biomes|species|ores).(?!(air|forest|oak|coal)\.)", leaf):
            continue  # one definition of each kind stands for the rest
        differing = {
            name for name in used if operator.attrgetter(name)(recipe) != operator.attrgetter(name)(plan.recipe)
        }
        assert (row.key(recipe) != key) == bool(differing), leaf
        changed |= differing
    assert changed == set(used)


@pytest.mark.parametrize(
    ("work", "error"),
    [(lambda _, values, recipe: recipe.seed, AttributeError), (lambda _, values, recipe: values["height"], KeyError)],
)
def test_a_step_gets_nothing_that_it_has_not_declared(plan, work, error):
    table = (
        StepSpec("first", lambda *_: {"height": 1}, "", "height"),
        StepSpec("forgetful", work, "", "x", uses="cell_size"),
    )
    with pytest.raises(error):
        StepEvaluator(table, ["x"], plan.recipe, plan.window, plan.window, {}.get)["x"]


def test_halos_are_the_reaches_added_up_backwards(plan):
    rows = [("a", "", "one", 1), ("b", "one", "two", 10), ("c", "one", "spare", 99), ("d", "one two", "three", 5)]
    table = tuple(StepSpec(name, print, reads, writes, reach=reach) for name, reads, writes, reach in rows)
    region = Window(256, 256, 100, 100)
    windows = StepEvaluator(table, ["three"], plan.recipe, region, plan.window, {}.get).windows
    assert windows == {"a": region.grown(16), "b": region.grown(15), "d": region.grown(5)}


def test_a_value_goes_once_its_last_reader_has_run_unless_it_is_wanted(plan):
    made = {}

    def row(name, reads):
        def work(window, *_):
            made[name] = weakref.ref(values := np.zeros(window.shape))
            return {name: values}

        return StepSpec(name, work, reads, name)

    table = row("a", ""), row("b", "a"), row("c", "b"), row("d", "a c")
    steps = StepEvaluator(table, ["c", "d"], plan.recipe, plan.window, plan.window, {}.get)
    for asked, kept in (("c", {"a", "c"}), ("d", {"c", "d"})):
        steps[asked]
        assert {name for name, values in made.items() if values() is not None} == kept


KEYS = """
from pathlib import Path
from worldbake_pipeline.baking.planning import make_plan
from worldbake_pipeline.loading.recipes import load_recipe
plan = make_plan(load_recipe("island"), Path())
print(*(f"{name}={key}" for name, key in [*plan.keys.own.items(), *((n, s.key) for n, s in plan.stages.items())]))
"""


@pytest.mark.slow
def test_a_key_covers_its_own_code_and_no_other(tmp_path):
    engine = shutil.copytree(ROOT / "pipeline" / "worldbake_pipeline", tmp_path / "worldbake_pipeline")
    shutil.copytree(ROOT / "config", engine / "config")

    def keys_after(*edits):
        for name, old, new in edits:
            text = (engine / name).read_text()
            assert old in text
            (engine / name).write_text(text.replace(old, new))
        result = subprocess.run([sys.executable, "-Bc", KEYS], cwd=tmp_path, capture_output=True, text=True, check=True)
        return set(result.stdout.split())

    first, harmless, edited = itertools.starmap(
        keys_after,
        [
            [],
            [
                ("export/common/meshes/patches.py", "QUADS = 252", "QUADS = 126"),
                ("terrain/erosion/droplets.py", "\nPATCH =", "\n# A comment.\nPATCH ="),
            ],
            [("terrain/surface/saturation.py", "CARRIED = np.float32(0.015)", "CARRIED = np.float32(0.025)")],
        ],
    )
    assert first == harmless
    assert {key.partition("=")[0] for key in edited - first} == {"weather", "regions", "clearings", "settle", "publish"}
