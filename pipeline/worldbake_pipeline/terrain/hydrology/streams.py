"""Turning the channels that refinement found in one tile into streams, which join given rivers and never change them.

Given rivers are `segments`, as in `stream_burning`. A table of streams is as `level_rivers` makes it, with the column
`junction`: 1 at a copy of the given node where a stream ends.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import find_outlets
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology import centrelines
from worldbake_pipeline.terrain.hydrology.centrelines import Centrelines
from worldbake_pipeline.terrain.hydrology.channels.hydraulic_geometry import widths
from worldbake_pipeline.terrain.hydrology.channels.meanders import migrate
from worldbake_pipeline.terrain.hydrology.channels.shaping import ShapingInputs
from worldbake_pipeline.terrain.hydrology.ground_samples import GroundSampler, node_waters
from worldbake_pipeline.terrain.hydrology.lakes import FIRST_LAKE, WaterBodies
from worldbake_pipeline.terrain.hydrology.long_profiles import lowest_surface
from worldbake_pipeline.terrain.hydrology.river_table import (
    FREEBOARD,
    TRUNK,
    UnlevelledRivers,
    catchment,
    incised_surface,
    level_rivers,
)
from worldbake_pipeline.terrain.hydrology.stream_burning import radii
from worldbake_pipeline.terrain.hydrology.tiers import Tier
from worldbake_pipeline.terrain.landscape.global_grid import grain
from worldbake_pipeline.terrain.landscape.refinement.pinned_channels import PinnedChannels

CONTACT = 1.5  # cells between two waters, within which a stream joins a given river
WIDENING = 1.6  # about the most that shaping widens a stream
NEAR_TILE = 128  # cells, well inside any margin


class TileContext(NamedTuple):
    """What a tile's streams are fitted to."""

    tile: Window
    window: Window  # the tile and its margin
    ground: GroundSampler
    given: Array  # segments
    bodies: WaterBodies
    step: int  # world cells across a cell of `bodies.grid`


def pin_rivers(recipe: SizedRecipe, segments: Array) -> PinnedChannels:
    """Given rivers as channels. A river may fork, so each segment gets its own two nodes."""
    count, (x, z, surface, _, _) = len(segments), np.concatenate([segments[:, :5], segments[:, 5:]]).T.copy()
    banks = (surface + FREEBOARD * grain(recipe)) / recipe.cell_size
    receivers, is_given = np.tile(np.arange(count, 2 * count, dtype=np.int32), 2), np.ones(2 * count, np.bool_)
    return PinnedChannels(x, z, banks, np.tile(segments[:, 3], 2), ~is_given, receivers, is_given)


def _end_at(lines: Centrelines, ends: Array) -> None:
    lines.receivers = np.where(ends, np.arange(ends.size), lines.receivers).astype(np.int32)


def _large_enough(lines: Centrelines, least: float, spacing: int) -> Centrelines:
    return centrelines.prune_stubs(lines.subset(lines.drained() >= least), least, spacing)


def _extract(channels: PinnedChannels, inflow: Array, tier: Tier, window: Window) -> Centrelines:
    """The channels in a window that carry a stream."""
    x, z, inside = channels.x, channels.z, window.holds(channels.x, channels.z)
    lines = Centrelines(x, z, channels.receivers, inflow * ~channels.is_given, np.full(x.size, -1))
    _end_at(lines, channels.is_given | channels.is_lost | (inside & ~inside[channels.receivers]))
    lines = _large_enough(
        lines.subset(inside & ~channels.is_lost[find_outlets(lines.receivers)]), tier.catchment, tier.end
    )
    ends = lines.receivers == np.arange(lines.x.size)
    lines.x[ends], lines.z[ends] = np.rint(lines.x[ends]), np.rint(lines.z[ends])
    return lines


def _shape(recipe: SizedRecipe, tier: Tier, lines: Centrelines, ground: GroundSampler) -> Centrelines:
    """Smooth the lines, and give them meanders."""
    lines = centrelines.subdivide(lines, tier.end)
    centrelines.smooth(lines, tier.end)
    lines = centrelines.begin_in_hollows(recipe, lines, ground, catchment(recipe), np.zeros(lines.x.size, np.bool_))
    width = widths(recipe, lines.drained()) / recipe.cell_size
    lines = migrate(recipe, lines, width, ground, np.full(width.size, np.inf))[0]
    lines.x, lines.z = (along.clip(0, side - 1) for along, side in zip((lines.x, lines.z), recipe.size, strict=True))
    return lines


def _join_given(recipe: SizedRecipe, tier: Tier, lines: Centrelines, given: Array) -> Centrelines:
    """End each stream where it first nears a given river. `cells` is then the given node of such an end, or else -1.

    Given nodes are numbered as in `given.reshape(-1, 5)`.
    """
    widened = given.copy()
    widened[:, 3::5] += CONTACT + WIDENING * radii(widths(recipe, np.array(TRUNK * tier.traced**2.0)), recipe.cell_size)
    joins = lowest_surface(widened, np.rint(lines.x).astype(np.int64), np.rint(lines.z).astype(np.int64))[1] >= 0
    places, lines.cells = given.reshape(-1, 5)[:, :2], np.full(joins.size, -1)
    if joins.any():
        tree = scipy.spatial.cKDTree(places, balanced_tree=False)
        lines.cells[joins] = tree.query(np.column_stack([lines.x[joins], lines.z[joins]]))[1]
        lines.x[joins], lines.z[joins] = places[lines.cells[joins]].T
    _end_at(lines, joins)
    return _large_enough(lines, tier.catchment, centrelines.SPACING)


def _level(recipe: SizedRecipe, tier: Tier, lines: Centrelines, around: TileContext) -> dict[str, Array]:
    """The table of the streams that reach other water, the world's edge or the window's."""
    graph, bodies, is_junction = lines.graph(recipe.size), around.bodies, lines.cells >= 0
    beds = around.ground(*graph.cells())
    zone, body = node_waters(graph, bodies, around.step, beds)
    is_wet = (body > 0) & ~is_junction
    graph.x[is_wet], graph.z[is_wet] = np.rint(graph.x[is_wet]), np.rint(graph.z[is_wet])  # so its cell has its level
    # Each junction is standing water of its own, which holds the stream above it as a lake would.
    levels = np.append(bodies.levels, around.given.reshape(-1, 5)[lines.cells[is_junction], 2].astype(np.float32))
    body[is_junction] = np.arange(bodies.levels.size, levels.size)
    # An end that is far from the tile is a neighbour's, and may only be where this window cuts its stream off.
    inland = around.tile.grown(NEAR_TILE).clipped(Window(0, 0, *recipe.size).grown(-1))
    drains = (body > 0) | ~inland.holds(*graph.cells())
    sources = ~graph.node_mask(graph.edges[:, 1]) & drains[find_outlets(lines.receivers)]
    wanted, none = (
        np.maximum(incised_surface(recipe, graph, beds), bodies.levels[zone]),
        np.full(beds.size, -np.inf, np.float32),
    )
    nearby = ShapingInputs(
        around.ground,
        bodies.levels[zone],
        tier.end,
        catchment(recipe),
        np.empty(0, int),
        np.inf,
        tier.reach - tier.margin,
    )
    table = level_rivers(recipe, UnlevelledRivers(graph, sources, wanted, none, body, none), levels, nearby)
    is_copy = table["lake"] >= bodies.levels.size - FIRST_LAKE
    return table | {"junction": is_copy.astype(np.uint8), "lake": np.where(is_copy, np.int32(-1), table["lake"])}


def trace_streams(
    recipe: SizedRecipe, tier: Tier, channels: PinnedChannels, inflow: Array, around: TileContext
) -> dict[str, Array]:
    """The table of all streams in a tile and its margin, from what `refine` found. Most are also a neighbour's."""
    lines = _shape(recipe, tier, _extract(channels, inflow, tier, around.window), around.ground)
    return _level(recipe, tier, _join_given(recipe, tier, lines, around.given), around)


def owned_streams(table: dict[str, Array], around: TileContext, barred: Sequence[Window]) -> dict[str, Array]:
    """The streams whose outlet is in the tile, each from where it last enters the margin or leaves `barred` land."""
    x, z, (upper, lower) = table["x"], table["z"], table["edges"].T
    is_allowed = np.logical_and.reduce([around.window.holds(x, z), *(~window.holds(x, z) for window in barred)])
    receivers = np.arange(x.size)
    receivers[upper] = np.where(is_allowed[upper], lower, upper)
    is_owned = (is_allowed & around.tile.holds(x, z))[find_outlets(receivers)]
    edges = table["edges"][is_owned[upper] & is_allowed[upper]]
    nodes, edges = np.unique(edges, return_inverse=True)
    return {name: column[nodes] for name, column in table.items() if name != "edges"} | {
        "edges": edges.reshape(-1, 2).astype(np.int32)
    }
