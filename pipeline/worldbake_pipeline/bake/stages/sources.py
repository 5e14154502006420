"""Sources: the values that steps read and no step writes, and how each is loaded."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any, NamedTuple

from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.stages.edges import EarlierEdges
from worldbake_pipeline.bake.stages.environment import load_environment, load_overview, load_warmth
from worldbake_pipeline.bake.stages.landscape import load_land_range, load_scale
from worldbake_pipeline.bake.stages.patching.patched import (
    PatchedGround,
    load_reshaping,
    patched_environment,
    patched_waterways,
)
from worldbake_pipeline.bake.stages.refined_tiles import load_ground, load_waterways
from worldbake_pipeline.bake.stages.rivers import load_rain
from worldbake_pipeline.bake.stages.settlements.pieces import Piece, PieceSource
from worldbake_pipeline.bake.stages.settlements.town_layouts import load_town_layouts
from worldbake_pipeline.bake.stages.settlements.ways import load_ways
from worldbake_pipeline.bake.stages.survey import load_landmarks, load_survey
from worldbake_pipeline.bake.steps.ground import Waterways
from worldbake_pipeline.fluids.baking import recipe_catalogue
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.environment import Environment
from worldbake_pipeline.recipe.block_states import BlockIds
from worldbake_pipeline.store.reading.network import read_diversions
from worldbake_pipeline.terrain.sketch.earthworks import Earthworks


class SourceSpec(NamedTuple):
    load: Callable[..., Any]  # takes the plan
    results: str = (
        ""  # what it reads: stages, earlier sources, `valleys` (refined ground and streams) or `earlier_edges`
    )
    uses: str = ""  # the recipe's keys that it reads, besides those that these stages read
    takes_sources: bool = False  # whether `load` also takes the function that loads the others
    has_pieces: bool = False  # whether it is a `PieceSource`. Its `results` must then have `earlier_pieces`.
    natural: str = ""  # the source that it equals, away from the patches of local reshaping


def load_earthworks(plan: Plan) -> Earthworks:
    record = plan.record("earthworks")
    earthworks = Earthworks.from_record(plan.window, plan.recipe.features, record.facts["earthworks"])
    if stored := record.files.get("diversions"):
        earthworks.diversions = read_diversions(plan.folder, stored)
    return earthworks


def load_block_ids(plan: Plan) -> BlockIds:
    return recipe_catalogue(plan.recipe).block_ids


def _load_landscape(_: Plan, source: Callable[[str], Any]) -> PatchedGround:
    return PatchedGround(source("natural_ground"), source("reshaping"))


def _load_network(plan: Plan, source: Callable[[str], Any]) -> Waterways:
    return patched_waterways(source("natural_network"), source("reshaping"), plan.recipe.cell_size)


def _load_environment(_: Plan, source: Callable[[str], Any]) -> Environment:
    return patched_environment(source("natural_environment"), source("reshaping"))


SOURCES = {
    "reshaping": SourceSpec(load_reshaping, "reshaping"),
    "natural_ground": SourceSpec(load_ground, "landscape valleys"),
    "landscape": SourceSpec(_load_landscape, "natural_ground reshaping", takes_sources=True, natural="natural_ground"),
    "land_range": SourceSpec(load_land_range, "landscape"),
    "scale": SourceSpec(load_scale, "landscape", "sea_level datum block_height voxels.height detail.limit"),
    "natural_network": SourceSpec(load_waterways, "rivers valleys"),
    "network": SourceSpec(_load_network, "natural_network reshaping", takes_sources=True, natural="natural_network"),
    "rain": SourceSpec(lambda plan: load_rain(plan.folder, plan.record("rivers").files["network"]), "rivers"),
    "natural_environment": SourceSpec(load_environment, "environment"),
    "environment": SourceSpec(
        _load_environment, "natural_environment reshaping", takes_sources=True, natural="natural_environment"
    ),
    "overview": SourceSpec(load_overview, "rivers reshaping", "ground", takes_sources=True),
    "earlier_edges": SourceSpec(lambda _: None, "earlier_edges"),  # `open_sources` supplies any that there are
    "earthworks": SourceSpec(load_earthworks, "earthworks"),
    "warmth": SourceSpec(load_warmth, "landscape", "climate"),
    "ways": SourceSpec(
        load_ways, "environment earthworks roads earlier_edges earlier_pieces", takes_sources=True, has_pieces=True
    ),
    "survey": SourceSpec(load_survey, "landscape rivers valleys environment ways", "climate life.biomes", True),
    "landmarks": SourceSpec(load_landmarks, "landscape spawn towns"),
    "town_layouts": SourceSpec(
        load_town_layouts, "towns survey scale earlier_pieces", "seed towns", takes_sources=True, has_pieces=True
    ),
    # `voxels.palette` is left out on purpose: it only numbers the blocks, and a region's file can be renumbered.
    "palette": SourceSpec(load_block_ids, "", "life.blocks"),
    "stride": SourceSpec(lambda _: 1),  # world cells across one cell of the maps, which only a draft sets higher
    "region": SourceSpec(lambda _: None),  # each evaluator supplies its own
}


@contextmanager
def open_sources(plan: Plan) -> Iterator[Callable[[str], Any]]:
    """Yield a function that loads each source on first use. Their files are closed on exit."""
    with ExitStack() as files:

        @functools.cache
        def source(name: str) -> Any:
            if name == "earlier_edges" and plan.land and plan.land.earlier_edges:
                return EarlierEdges(plan, source)
            spec = SOURCES[name]
            value = spec.load(plan, source) if spec.takes_sources else spec.load(plan)
            return files.enter_context(closing(value)) if hasattr(value, "close") else value

        yield source


def pieces_near(plan: Plan, source: Callable[[str], Any], windows: Sequence[Window]) -> Iterator[Piece]:
    """The towns and the stretches of road that some windows need. A wild world has none."""
    for name in (name for name, spec in SOURCES.items() if spec.has_pieces and "towns" in plan.stages):
        owner: PieceSource = source(name)
        yield from (piece for window in windows for piece in owner.pieces_near(window))
