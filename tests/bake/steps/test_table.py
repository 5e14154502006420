"""What must hold for every step of the region's table, so that a new step is tested by being added."""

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

from tests.life.structures.samples import WRITTEN
from tests.support import ROOT, SMALL, chunks_of, write_geotiff
from worldbake_pipeline.bake import planning
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.runner import run_task
from worldbake_pipeline.bake.stages.rivers import load_trunks
from worldbake_pipeline.bake.stages.sources import open_sources
from worldbake_pipeline.bake.steps import spec
from worldbake_pipeline.bake.steps.evaluator import StepEvaluator, steps_between
from worldbake_pipeline.bake.steps.spec import StepSpec
from worldbake_pipeline.bake.steps.table import REGION_STEPS
from worldbake_pipeline.bake.steps.underground import SparseRows
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.caves.underground import Underground
from worldbake_pipeline.life.structures.placed import digest_placed, near
from worldbake_pipeline.recipe.features.built import Zone
from worldbake_pipeline.store.format.layers import CHUNK
from worldbake_pipeline.store.reading.structures import window_of
from worldbake_pipeline.store.writer import open_for_writing
from worldbake_pipeline.voxels.chunks import MIXED, ChunkMaker
from worldbake_pipeline.voxels.rock import Rock
from worldbake_pipeline.voxels.runs import VoxelRuns, split_by_chunk

every_step = pytest.mark.parametrize("step", REGION_STEPS, ids=lambda step: step.name)

# A desert, for its dunes, with one local feature of each kind. The road bridges a river. The tall mounds have cliffs.
OVERRIDES = SMALL | {
    "landscape.relief": 50,
    "features": [
        {"kind": "site", "at": [256, 256], "radius": 20, "town": True},
        {"kind": "mound", "at": [400, 380], "radius": 30, "height": 8},
        {"kind": "peak", "at": [150, 330], "radius": 40, "height": 45, "local": True},
        *({"kind": "mound", "at": [x, 90], "radius": 30, "height": 50} for x in (300, 380, 460)),
        {"kind": "road", "path": [[500, 175], [552, 205]], "width": 5, "grade": 0.3},
        {"kind": "zone", "outline": [[40, 40], [220, 40], [220, 200], [40, 200]], "biome": "forest"},
        {"kind": "structure", "file": WRITTEN / "version_2.schem", "at": [330, 200]},
    ],
    "life.structures": {
        "dungeon": {"spacing": 150},
        "post": {"file": WRITTEN / "post.vox", "tree": True, "spacing": 40},
    },
}


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    """A plan whose stages have run, up to the regions."""
    plan = make_plan(load_recipe("desert", OVERRIDES), tmp_path_factory.mktemp("table"))
    with open_for_writing(plan.folder):
        for stage in itertools.takewhile(lambda name: name != "regions", plan.stages):
            run_task(plan, *plan.stages[stage].tasks)
    return plan


def evaluate(plan, steps, names, window):
    with open_sources(plan) as sources:
        evaluator = StepEvaluator(steps, names, plan.recipe, window, plan.window, sources)
        return {name: evaluator[name] for name in names}


def outputs_of(plan, step, window):
    """A step's outputs over a window, from the table as far as that step."""
    return evaluate(plan, steps_between(plan.table, plan.table[0].name, step.name), step.outputs, window)


def affected_cells(plan, step, outputs):
    """The x and z of the cells where a step paints voxels, changes a map, or makes a map that is not uniform."""
    earlier = plan.table[: plan.table.index(step)]
    rewritten = [name for name in outputs if any(name in other.outputs for other in earlier)]
    before, affected = evaluate(plan, earlier, rewritten, plan.window), np.zeros(plan.window.shape, bool)
    for name, value in outputs.items():
        if isinstance(value, np.ndarray):
            differs = np.nan_to_num(value) != np.nan_to_num(before.get(name, value[0, 0]))
            affected |= differs.reshape(*affected.shape, -1).any(axis=2)
        elif isinstance(value, VoxelRuns):
            spans = split_by_chunk([value], plan.window, 256)[1]
            affected[::CHUNK, ::CHUNK] |= np.diff(spans).any(axis=(0, 3))
        elif isinstance(value, SparseRows):
            x, z = value.rows[plan.window.holds(*value.rows.T[:2])].T[:2]
            affected[z, x] = True
        elif isinstance(value, Rock):
            affected |= len(np.unique(value.beds)) > 1 and len(value.veins.ores) > 0
        elif isinstance(value, Underground):
            affected |= bool(value.junctions(plan.window) and value.lodes(plan.window))
        elif isinstance(value, ChunkMaker):
            affected[::CHUNK, ::CHUNK] |= (value.kinds(plan.window) == MIXED).any(axis=0)
        elif name == "placed":
            for one in value[len(before.get(name, ())) :]:
                affected[one.window.within(plan.window)] = True
        elif step.outputs == [name]:  # nothing but figures
            affected |= all(value.values())
    return np.argwhere(affected)[:, ::-1]


def in_window(value, outer, window):
    """Any value of a step over `outer`, as something to compare over `window`."""
    if isinstance(value, np.ndarray):
        return value[window.within(outer)].tobytes()
    if isinstance(value, ChunkMaker):
        return {place: pair.tobytes() for place, pair in chunks_of(value, window).items()}
    if isinstance(value, Rock):
        z, x = np.mgrid[window.z : window.south, window.x : window.east]
        return value.blocks_at(x, x % 200, z).tobytes(), value.veins.ores.tobytes()
    if isinstance(value, Underground):
        return value.junctions(window.grown(40)), value.lodes(window.grown(99))
    if isinstance(value, SparseRows):
        return sorted(value.rows[window.holds(*value.rows.T[:2])].tolist())
    if isinstance(value, list):  # structures. The trees are listed by their feet, and `listed` by the region.
        entries = [one for one in value if isinstance(one, dict) and window_of(one).overlaps(window)]
        placed = near((one for one in value if not isinstance(one, dict)), window, 0)
        return entries, digest_placed(one for one in placed if not one.is_tree or window.grown(-2).overlaps(one.window))
    pieces, spans = split_by_chunk([value], window, 256)
    x, z = pieces >> 17 & 31, pieces >> 22 & 31
    chunks = np.repeat(np.argwhere(np.ones(spans.shape[:3])), np.diff(spans).ravel(), axis=0)
    inside = (32 * chunks[:, 2] + x < window.width) & (32 * chunks[:, 1] + z < window.depth)
    return pieces[inside].tolist(), chunks[inside].tolist()


# The step `seams` acts only after an upgrade, as test_upgrades.py shows.
@pytest.mark.parametrize("step", [step for step in REGION_STEPS if step.name != "seams"], ids=lambda step: step.name)
def test_it_has_an_effect_and_a_window_equals_the_same_cells_of_a_larger_one(plan, step):
    whole, random = outputs_of(plan, step, plan.window), np.random.default_rng(5)
    affected, rivers = affected_cells(plan, step, whole), load_trunks(plan).network.rivers
    assert len(affected), "the step does nothing in this world, so extend the recipe until it does"
    on_rivers = random.choice(np.column_stack([rivers["x"], rivers["z"]]), 4)
    for x, z in [(0, 0), (672, 448), *on_rivers, *random.choice(affected, 4)]:
        window = Window(int(x), int(z), 40, 20).snapped(CHUNK).clipped(plan.window)
        for name, value in outputs_of(plan, step, window).items():
            if name not in (*step.facts.split(), "cave_sources", "journal", "road_lines"):  # which are one region's
                assert in_window(value, window, window) == in_window(whole[name], plan.window, window), (name, window)


def changes(value, picture):
    """Copies of a setting that each differ from it in one leaf, with that leaf's name."""
    if isinstance(value, BaseModel):
        for name, part in value:
            text = "mesas" if name == "land" and isinstance(value, Zone) else picture
            yield from ((f".{name}{leaf}", value.model_copy(update={name: new})) for leaf, new in changes(part, text))
    elif isinstance(value, dict):
        for name, part in value.items():
            yield from ((f".{name}{leaf}", value | {name: new}) for leaf, new in changes(part, picture))
    elif isinstance(value, tuple):
        yield "", (*value, *value[-1:]) or (1,)
        for at, part in enumerate(value):
            yield from ((f"[{at}]{leaf}", (*value[:at], new, *value[at + 1 :])) for leaf, new in changes(part, picture))
    else:
        yield "", not value if isinstance(value, bool) else value + 1 if isinstance(value, int | float) else picture


@every_step
@pytest.mark.filterwarnings("ignore:Pydantic serializer")
def test_changing_any_setting_that_it_uses_changes_its_key_and_no_other_does(plan, step, tmp_path):
    PIL.Image.new("L", (4, 4)).save(picture := tmp_path / "picture.png")
    key, used, changed = step.key(plan.recipe), step.uses.split(), set()
    for leaf, recipe in changes(plan.recipe, str(picture)):
        if re.search(r"^.life.(blocks|biomes|species|ores).(?!(air|forest|oak|coal)\.)|pieces\[[1-9]|\.crs$", leaf):
            continue  # one definition of each kind stands for the rest, and a feature's crs is never stored
        differing = {
            name for name in used if operator.attrgetter(name)(recipe) != operator.attrgetter(name)(plan.recipe)
        }
        assert (step.key(recipe) != key) == bool(differing), leaf
        changed |= differing
    assert changed == set(used)


@pytest.mark.parametrize(
    ("run", "error"),
    [(lambda _, values, recipe: recipe.seed, AttributeError), (lambda _, values, recipe: values["height"], KeyError)],
)
def test_a_step_gets_nothing_that_it_has_not_declared(plan, run, error):
    table = (
        StepSpec("first", lambda *_: {"height": 1}, "", "height"),
        StepSpec("forgetful", run, "", "x", uses="cell_size"),
    )
    with pytest.raises(error):
        StepEvaluator(table, ["x"], plan.recipe, plan.window, plan.window, {}.get)["x"]


def test_halos_are_the_reaches_added_up_backwards(plan):
    specs = [("a", "", "one", 1), ("b", "one", "two", 10), ("c", "one", "spare", 99), ("d", "one two", "three", 5)]
    table = tuple(StepSpec(name, print, reads, writes, reach=reach) for name, reads, writes, reach in specs)
    region = Window(256, 256, 100, 100)
    windows = StepEvaluator(table, ["three"], plan.recipe, region, plan.window, {}.get).windows
    assert windows == {"a": region.grown(16), "b": region.grown(15), "d": region.grown(5)}


def test_a_value_goes_once_its_last_reader_has_run_unless_it_is_wanted(plan):
    made = {}

    def step(name, reads):
        def run(window, *_):
            made[name] = weakref.ref(values := np.zeros(window.shape))
            return {name: values}

        return StepSpec(name, run, reads, name)

    table = step("a", ""), step("b", "a"), step("c", "b"), step("d", "a c")
    steps = StepEvaluator(table, ["c", "d"], plan.recipe, plan.window, plan.window, {}.get)
    for asked, kept in (("c", {"a", "c"}), ("d", {"c", "d"})):
        steps[asked]
        assert {name for name, values in made.items() if values() is not None} == kept


KEYS = """
from pathlib import Path
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.loading.recipes import load_recipe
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
    assert {key.partition("=")[0] for key in edited - first} == {
        "weather",
        "regions",
        "spring_clearance",
        "settle",
        "publish",
    }


@pytest.mark.parametrize("version", ["shapely.geos_version_string", "rasterio.__gdal_version__"])
def test_a_key_covers_the_native_libraries(tmp_path, monkeypatch, version):
    make_plan(load_recipe("island"), tmp_path)  # so that no key is cached with a false version
    write_geotiff(file := tmp_path / "hill.tif", np.indices((32, 32), np.float32).sum(axis=0), 10)
    monkeypatch.setattr(spec, "_library_versions", spec._library_versions.__wrapped__)
    monkeypatch.setattr(planning, "code_key", spec.code_key.__wrapped__)
    before = make_plan(load_recipe(file), tmp_path).key("landscape")
    with monkeypatch.context() as patch:
        patch.setattr(version, "0.1")
        assert make_plan(load_recipe(file), tmp_path).key("landscape") != before
    assert make_plan(load_recipe(file), tmp_path).key("landscape") == before
