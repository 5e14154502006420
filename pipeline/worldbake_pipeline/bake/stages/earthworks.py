"""The earthworks stage: surveys the local features, which fixes the levels of sites and the lines of roads."""

import functools
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
import shapely

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.stages.patching.patched import Reshaping
from worldbake_pipeline.bake.stages.sources import load_earthworks, open_sources
from worldbake_pipeline.bake.stages.survey import ground_sampler, make_surveyor
from worldbake_pipeline.bake.steps.spec import code_key, hash_json, settings_key
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.built import Mound, Road, Site
from worldbake_pipeline.recipe.features.drawn import DrawnFeature
from worldbake_pipeline.recipe.features.files import Map
from worldbake_pipeline.recipe.features.kinds import LocalFeature
from worldbake_pipeline.recipe.features.landforms import Peak, River
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.files import put
from worldbake_pipeline.store.format.hdf5 import file_image
from worldbake_pipeline.store.reading.network import datasets_of
from worldbake_pipeline.store.task_records import TaskRecord, is_stored, load_record, save_record
from worldbake_pipeline.terrain.diversions.courses import Diversions
from worldbake_pipeline.terrain.diversions.reaches import StreamGraph, site_groups, yielding_reaches
from worldbake_pipeline.terrain.diversions.rerouting import WATER_MAPS, Rerouting, course_table
from worldbake_pipeline.terrain.landscape.global_grid import grain
from worldbake_pipeline.terrain.roads.draping import drape
from worldbake_pipeline.terrain.roads.drawn import lay_drawn_road
from worldbake_pipeline.terrain.roads.ways import Way, drawn_way, station_widths
from worldbake_pipeline.terrain.sketch.earthworks import Earthwork, Earthworks
from worldbake_pipeline.terrain.sketch.geometry import shape_of
from worldbake_pipeline.terrain.sketch.maps import read_map, real_frame, roads_and_cover
from worldbake_pipeline.terrain.sketch.surveying import Surveyor

# A road's published path has every nth station. A routed one has all, or it would cut across its hairpins.
ROAD_POINT_STRIDE = 2


def _local_features(plan: Plan) -> list[tuple[int | None, DrawnFeature]]:
    """The recipe's own with their indices, and in each map's place its roads and land cover."""
    recipe, features = plan.recipe, list[tuple[int | None, DrawnFeature]]()
    for number, feature in enumerate(recipe.features):
        if isinstance(feature, Map):
            found = read_map(feature, real_frame(recipe))
            features += [(None, part) for part in roads_and_cover(found, feature, recipe, recipe.cell_size, True)]
        elif isinstance(feature, LocalFeature | Peak) and not feature.reshapes:
            features.append((number, feature))
    return features


def _published(feature: DrawnFeature, survey: Any) -> dict[str, Any]:
    if not isinstance(feature, Road):
        return {"height": round(survey, 3)}
    kept = np.r_[: len(survey) - 1 : 1 if feature.routed else ROAD_POINT_STRIDE, -1]
    widths = station_widths(feature, survey)
    lists = {"path": survey[:, :3]} | ({} if widths is None else {"widths": widths})
    return {name: values[kept].round(2).tolist() for name, values in lists.items()}


def _build_sites(plan: Plan, sites: list[Site], surveyor: Surveyor, source: Callable[[str], Any]) -> list[float]:
    """Add the sites to the earthworks, with their streams diverted. Returns their levels.

    Where a stream finds no way around, all stay, and the sites are levelled again above them.
    """
    recipe, earthworks, groups = plan.recipe, surveyor.earthworks, []
    sample, before = ground_sampler(plan, earthworks, source), (len(earthworks.all), len(surveyor.warnings))
    drawn = shapely.MultiLineString([river.path for river in recipe.features if isinstance(river, River)])
    for shape, box in site_groups(list(map(shape_of, sites)), plan.window):
        if len(segments := source("network").segments.near(box)):
            graph = StreamGraph.of(segments)
            if (removed := yielding_reaches(graph, shape, drawn)).any():
                groups.append((graph, removed, shape, box))
    while True:
        ends = [graph.segments[removed, :3].astype(np.float32) for graph, removed, *_ in groups]
        earthworks.diversions = Diversions(np.vstack(ends), {}) if groups else None
        earthworks.truncate(before[0])
        del surveyor.warnings[before[1] :]
        for site in sites:
            earthworks.add(Earthwork(site, surveyor.level(site)))
        found = [Rerouting(*group, sample(group[-1], WATER_MAPS), grain(recipe)).run(plan.window) for group in groups]
        if None not in found:
            break
        groups = [group for group, courses in zip(groups, found, strict=True) if courses is not None]
    if groups:
        table = course_table([course for courses in found for course in courses or ()], recipe.cell_size)
        earthworks.diversions = Diversions(np.vstack(ends), table)
    return [site.survey for site in earthworks.all[before[0] :]]


def _survey(plan: Plan, source: Callable[[str], Any]) -> TaskRecord:
    """The record has what `Earthworks.from_record` reads, and the `surveys` to publish, by feature index."""
    earthworks, features = Earthworks(plan.window), _local_features(plan)
    surveyor = functools.cache(lambda: make_surveyor(plan, earthworks, source))
    for mound in plan.recipe.drawn(Mound):
        earthworks.add(Earthwork(mound))
        surveyor().fit(mound)
    sites = {at: site for at, (_, site) in enumerate(features) if isinstance(site, Site)}
    levels = _build_sites(plan, list(sites.values()), surveyor(), source) if sites else []
    surveys: dict[int, Any] = dict(zip(sites, levels, strict=True))
    roads = {at: road for at, (_, road) in enumerate(features) if isinstance(road, Road)}

    def overview(x: Array, z: Array) -> tuple[Array, Array]:
        environment = source("overview")
        return environment.at(environment.smooth, x, z), environment.at(environment.ashore, x, z)

    @functools.cache
    def detailed() -> Surveyor:
        return replace(make_surveyor(plan, earthworks, source, eroded=True), warnings=surveyor().warnings).remembering()

    laid = dict[Way, Road]()
    for at, road in roads.items():
        if not road.draped:
            surveys[at] = lay_drawn_road(road, detailed() if road.routed else surveyor(), overview, laid)
            laid[drawn_way(road, surveys[at])] = road
    if draped := {at: road for at, road in roads.items() if road.draped}:
        surveys |= dict(zip(draped, drape(list(draped.values()), surveyor()), strict=True))
    listed, published = [], {}
    for at, (number, feature) in enumerate(features):
        survey = surveys[at].tolist() if at in roads else surveys.get(at)
        keys = cast(SizedRecipe, SimpleNamespace(feature=feature.model_copy(update={"name": None})))
        key = hash_json(code_key(load_earthworks), settings_key(keys, "feature"), survey)
        listed.append((feature.model_dump(mode="json", exclude={"path"}) if number is None else number, survey, key))
        if number is not None and at in surveys:
            published[str(number)] = _published(feature, surveys[at])
    warnings = surveyor().warnings if surveys else []
    files = {}
    if isinstance(diversions := earthworks.diversions, Diversions):
        image = file_image({"removed": diversions.removed} | datasets_of(diversions.courses, "courses"))
        files["diversions"] = put(plan.folder, "diversions", image)
    return TaskRecord(files=files, facts={"earthworks": listed, "surveys": published, "warnings": warnings})


def run(plan: Plan, task: Task) -> TaskRecord:
    """Routing roads is slow, so the last survey stands unless a local landform has changed some land that it read."""
    key = task.key.rpartition("-")[0]
    with open_sources(plan) as source:
        reshaping: Reshaping = source("reshaping")
        if is_stored(plan.folder, key):
            last = load_record(plan.folder, key)
            if all(reshaping.stamp(Window(*window)) == stamp for window, stamp in last.facts["read"]):
                return last
        reshaping.asked.clear()
        record = _survey(plan, source)
        read = [(square, reshaping.stamp(square)) for square in sorted(reshaping.asked)]
    record = TaskRecord(files=record.files, facts=record.facts | {"read": read, "keys": [key]})
    save_record(plan.folder, key, record)
    return record
