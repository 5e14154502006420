"""The regions stage: run the table's steps, and write their layers.

A rebake runs only the steps whose *stamp* has changed, and patches the region's last file. A stamp is a hash of a
step's own key, its window, and what it reads. A layer counts by its contents, so a change that leaves this
region's `splat` the same goes no further, and so do the structures. Local features count only where they touch the
step's window.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from worldbake_pipeline.bake.plan import Plan, Task, region_key
from worldbake_pipeline.bake.stages.edges import EDGE_VALUES, write_edge
from worldbake_pipeline.bake.stages.settlements.pieces import PieceSource, load_piece
from worldbake_pipeline.bake.stages.sources import SOURCES, open_sources
from worldbake_pipeline.bake.stages.step_cache import CachingEvaluator
from worldbake_pipeline.bake.steps.evaluator import StepEvaluator
from worldbake_pipeline.bake.steps.spec import hash_json, value_name
from worldbake_pipeline.bake.steps.user_voxels import PLACED, PLANTED, altered_columns, altered_squares
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.fluids.baking import recipe_catalogue
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.structures.placed import Placed, digest_placed
from worldbake_pipeline.store.files import StoredFile
from worldbake_pipeline.store.format.compression import digest
from worldbake_pipeline.store.format.layers import ALTERED, EDIT_LAYERS, Layer
from worldbake_pipeline.store.format.manifest import RegionFile
from worldbake_pipeline.store.format.region_files import renumber_blocks, rewrite_region, write_region
from worldbake_pipeline.store.reading.roads import road_tables
from worldbake_pipeline.store.reading.structures import structure_tables
from worldbake_pipeline.store.task_records import TaskRecord, is_stored, load_record, save_record
from worldbake_pipeline.terrain.sketch.earthworks import Earthworks

Facts = dict[str, Any]


def last_file_key(plan: Plan) -> str:
    """The key prefix under which each region records its latest file, whatever recipe made it."""
    return f"last-{plan.keys.files}"


def _map_layers(plan: Plan) -> dict[str, Layer]:
    """The stored maps, by their names in the table."""
    return {value_name(name): layer for name, layer in plan.layers.items() if not layer.voxels}


def _alterations(plan: Plan) -> list[str]:
    """The names in the table of the voxels that users' steps place, and of where they change the plants."""
    return [name for step in plan.table for name in step.outputs if name.startswith((PLACED, PLANTED))]


def _digest(value: Array | list[Placed]) -> str:
    return digest_placed(value) if isinstance(value, list) else f"{digest(value):x}"


def _earthworks_key(earthworks: Earthworks, window: Window, by_name: bool) -> str:
    """Only users' steps see features `by_name`."""
    diverted = earthworks.diversions.near(window).tolist() if earthworks.diversions else []
    return hash_json([(one.key, by_name and one.feature.name) for one, _ in earthworks.near(window)], diverted)


def _towns_key(plan: Plan, towns: PieceSource | None, window: Window) -> str:
    """By their contents, since any local feature changes the source's own key."""
    layouts = (load_piece(plan, piece) for piece in (towns.pieces_near(window) if towns else ()))
    return hash_json([[digest(np.ascontiguousarray(part)) for part in layout.values()] for layout in layouts])


def _stamps(plan: Plan, steps: StepEvaluator, earlier: Facts) -> tuple[dict[str, str], dict[str, str]]:
    """Each step's stamp, and a hash of each layer that a step reads. An unchanged step's are taken from `earlier`."""
    stamps, digests, stored = dict[str, str](), dict[str, str](), _map_layers(plan)
    for step in steps.steps:
        inputs = []
        for name in step.inputs:
            if name == "earthworks":
                inputs.append(_earthworks_key(steps.source(name), steps.windows[step.name], bool(step.version)))
            elif name == "ways":
                inputs.append(" ".join(way.key for way in steps.source(name).near(steps.windows[step.name])))
            elif name == "town_layouts":
                inputs.append(_towns_key(plan, steps.source(name), steps.windows[step.name]))
            elif (producer := steps.producers[step.name].get(name)) is None and (natural := SOURCES[name].natural):
                inputs.append(plan.keys.sources[natural] + steps.source("reshaping").stamp(steps.windows[step.name]))
            elif producer is None:
                inputs.append(plan.keys.sources[name])
            elif name not in stored and name != "placed":
                inputs.append(stamps[producer.name])
            else:
                if (output := f"{producer.name} {name}") not in digests:
                    is_unchanged = earlier["stamps"].get(producer.name) == stamps[producer.name]
                    known = is_unchanged and earlier["digests"].get(output)
                    digests[output] = known or _digest(steps.output(producer, name))
                inputs.append(digests[output])
        stamps[step.name] = hash_json(plan.keys.own[step.name], steps.windows[step.name], inputs)
    return stamps, digests


def _renumber_for_palette(plan: Plan, stored: RegionFile, old: Sequence[str]) -> RegionFile:
    """Renumber a file's blocks for a new palette. A block that was removed from it is in no region, so keeps its id."""
    new = recipe_catalogue(plan.recipe).palette
    numbers = [new.index(name) if name in new else number for number, name in enumerate(old)]
    return stored if numbers == list(range(len(old))) else renumber_blocks(plan.folder, stored, numbers)


def _bake_region(plan: Plan, steps: StepEvaluator, figures: Sequence[str], last: TaskRecord | None) -> TaskRecord:
    earlier: Facts = last.facts if last else {"stamps": {}, "digests": {}}
    stamps, digests = _stamps(plan, steps, earlier)

    def is_stale(name: str) -> bool:
        return stamps[steps.writers[name].name] != earlier["stamps"].get(steps.writers[name].name)

    listed = (
        hash_json(steps["listed"], steps["road_lines"])
        if is_stale("voxels") or is_stale("listed")
        else earlier["listed"]
    )
    placed = hash_json([stamps[steps.writers[name].name] for name in _alterations(plan)])
    squares, is_same = earlier.get("altered", []), (listed, placed) == (earlier.get("listed"), earlier.get("placed"))
    if last is None or not is_same or is_stale("droplets"):  # new erosion leaves no chunk as it was
        maps = {layer: steps[name] for name, layer in _map_layers(plan).items()}
        batches = steps["voxels"].batches(steps.region)
        tables = structure_tables(steps["listed"]) | road_tables(steps["road_lines"])
        altered = altered_columns((steps[name] for name in _alterations(plan)), steps.region)
        if squares := altered_squares(altered, steps.region):
            maps[EDIT_LAYERS[ALTERED]] = altered
        stored = write_region(plan.folder, steps.region, maps, plan.recipe.voxels.height, batches, tables)
    else:
        maps = {layer: steps[name] for name, layer in _map_layers(plan).items() if is_stale(name)}
        stored = _renumber_for_palette(plan, RegionFile(**last.files["region"].model_dump()), earlier["palette"])
        if maps or is_stale("voxels"):
            batches = steps["voxels"].batches(steps.region) if is_stale("voxels") else None
            stored = rewrite_region(plan.folder, stored, (), maps, all_chunks=batches)
    facts = {name: steps[name] if is_stale(name) else earlier[name] for name in figures}
    facts |= {"stamps": stamps, "digests": digests, "listed": listed, "palette": recipe_catalogue(plan.recipe).palette}
    facts |= {"placed": placed, "altered": squares}
    files: dict[str, StoredFile] = {"region": stored}
    if plan.keeps_edges:
        known = last.files.get("edge") if last and not any(map(is_stale, EDGE_VALUES)) else None
        files["edge"] = known or write_edge(plan, steps)
    return TaskRecord(files=files, facts=facts)


def run(plan: Plan, task: Task) -> TaskRecord:
    figures = [name for step in plan.table for name in step.facts.split()]
    wanted = [*_map_layers(plan), "voxels", "listed", "road_lines", *EDGE_VALUES, *figures, *_alterations(plan)]
    key = region_key(last_file_key(plan), task.window)
    with open_sources(plan) as source:
        last = load_record(plan.folder, key) if is_stored(plan.folder, key) else None
        record = _bake_region(plan, CachingEvaluator(plan, task.window, wanted, source), figures, last)
    save_record(plan.folder, key, record)
    return record
