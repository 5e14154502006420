"""Giving the rivers of generated land their form: reaches and falls, then cross-sections, then islands and braids."""

import dataclasses
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.rock_model import BedStructure, rock_model
from worldbake_pipeline.terrain.hydrology.channels import reaches
from worldbake_pipeline.terrain.hydrology.channels.channel_forms import PLUNGE
from worldbake_pipeline.terrain.hydrology.channels.cross_sections import Sections, cross_sections
from worldbake_pipeline.terrain.hydrology.channels.drawn_profiles import DrawnProfile, drawn_widths
from worldbake_pipeline.terrain.hydrology.channels.hydraulic_geometry import depths, widths
from worldbake_pipeline.terrain.hydrology.channels.side_channels import SideChannel, find_side_channels, fit_sections
from worldbake_pipeline.terrain.hydrology.channels.stems import Stems
from worldbake_pipeline.terrain.hydrology.graph import RiverGraph
from worldbake_pipeline.terrain.hydrology.ground_samples import GroundSampler, heights_at
from worldbake_pipeline.terrain.landscape.global_grid import grain

HARD = 0.6  # rock that holds a lip or a wall
ROCK_PITCH = 8  # cells between the samples of the beds, unless the grid of the rivers is coarser
UNEVENNESS = 0.12  # the share of its natural variation that a drawn width keeps
SPRING = 4  # times the catchment: a source with more water than this continues a stream that a later tier finds


class ShapingInputs(NamedTuple):
    """What shaping needs besides the graph."""

    ground: GroundSampler
    beside: Array  # [nodes]: the level of the standing water in each node's zone, in metres, or −inf
    step: int  # world cells across a cell of the grid on which the rivers were traced
    catchment: float  # the water at which the world's smallest streams start
    fairway: Array  # node numbers
    lowest: float  # metres: the world's lowest ground, or inf if it is not known
    # Cells from its line within which a tile's stream may shape the ground. Such a stream has no side channels, which
    # might touch a neighbour's water.
    reach: float = np.inf
    drawn: DrawnProfile | None = None


class ShapedRivers(NamedTuple):
    """Arrays are [nodes], with those of the side channels."""

    surface: Array  # float32 metres
    sections: Sections
    originals: Array  # each node itself, or for a new one the node beside it


def _beds(recipe: SizedRecipe, graph: RiverGraph, pitch: int) -> BedStructure:
    column, row = (cells // pitch for cells in graph.cells())
    box = Window(int(column.min()), int(row.min()), int(np.ptp(column)) + 1, int(np.ptp(row)) + 1)
    return BedStructure(*(field[row - box.z, column - box.x] for field in rock_model(recipe).structure(box, pitch)))


def _add_channels(graph: RiverGraph, channels: list[SideChannel]) -> Array:
    """Add them to the graph, and return `ShapedRivers.originals`."""
    count = graph.x.size
    if not channels:
        return np.arange(count)
    points, edges, shares = np.concatenate([channel.points for channel in channels]), [], []
    numbers = graph.add_nodes(*(along.astype(np.float32) for along in (points.real, points.imag)))
    for channel, nodes in zip(
        channels, np.split(numbers, np.cumsum([one.points.size for one in channels])), strict=False
    ):
        path = np.concatenate([channel.beside[:1], nodes, channel.beside[-1:]])
        edges.append(np.column_stack([path[:-1], path[1:]]))
        shares.append(np.full(path.size - 1, channel.share))
        # A fork's branches carry just what it does.
        graph.inflow[channel.beside[2]] += graph.inflow[channel.beside[1]]
        graph.inflow[channel.beside[1]] = 0
    graph.add_edges(np.concatenate(edges), np.concatenate(shares))
    graph.sort()
    return np.concatenate([np.arange(count), *(channel.beside[1:-1] for channel in channels)])


def _keep_widths(course: reaches.Course, sections: Sections, weight: Array) -> None:
    """In place, give the nodes that have drawn widths those, whatever their water. A plunge pool is still wider."""
    at, is_pool = weight > 0, sections.form == PLUNGE
    width = course.width * (1 + (sections.widening - 1) * (1 - (1 - UNEVENNESS) * weight))
    sections.least_width[at] = np.maximum(width, sections.least_width * np.where(is_pool, 1, 1 - weight))[at]
    sections.least_depth[at] = np.maximum(sections.least_depth, depths(course.width, 1) * sections.deepening)[at]
    sections.widening[at] = sections.deepening[at] = 0


def shape_rivers(
    recipe: SizedRecipe, graph: RiverGraph, surface: Array, is_fixed: Array, around: ShapingInputs
) -> ShapedRivers:
    """Changes the graph, which must be sorted. `surface` is in metres, and stays where `is_fixed`."""
    unit, drained, model = grain(recipe), graph.discharge(), rock_model(recipe)
    stems, beds = (
        Stems(graph.x + 1j * graph.z, graph.receivers(), drained),
        _beds(recipe, graph, max(ROCK_PITCH, 2 * around.step)),
    )
    drawn = around.drawn or DrawnProfile.none(drained.size)
    width, weight = drawn_widths(drawn.reaches, widths(recipe, drained).astype(np.float64) / recipe.cell_size)
    course = reaches.Course(
        stems,
        width,
        surface.astype(np.float64) / unit,
        is_fixed,
        around.beside.astype(np.float64) / unit,
        graph.node_mask(around.fairway),
        lambda heights: model.hardness_at(beds, heights) > HARD,
        subkey(recipe.seed, "river forms"),
        drawn.floor.astype(np.float64) / unit,
        drawn.is_lip,
        drawn.is_graded,
        weight > 0,
    )

    def ground(points: Array) -> Array:
        return heights_at(around.ground, points, recipe.size) / np.float32(unit)

    levelled = reaches.level_reaches(course)
    with_falls = reaches.cut_falls(course, levelled)
    cut = reaches.cut_steps(course, with_falls)
    is_spring = ~is_fixed & (drained < SPRING * around.catchment)
    sections = cross_sections(course, cut, levelled - with_falls, ground, is_spring)
    if drawn.reaches:
        _keep_widths(course, sections, weight)
    room = np.maximum(around.reach - 2 - np.maximum(course.width * sections.widening, sections.least_width) / 2, 2)
    sections.bar = np.minimum(sections.bar, 0.3 * room)
    sections.valley = np.minimum(sections.valley, room - sections.bar)
    channels = find_side_channels(course, cut, sections, ground) if np.isinf(around.reach) else []
    for channel in reversed(channels):  # from downstream, since they overlap
        fit_sections(channel, cut, sections, course.width)
    originals = _add_channels(graph, channels)
    is_river = originals == np.arange(originals.size)
    sections = sections.take(originals)
    sections = dataclasses.replace(
        sections, least_width=sections.least_width * is_river, least_depth=sections.least_depth * is_river
    )
    lowered = np.where(is_fixed, surface, np.minimum((cut * unit).astype(np.float32), surface))
    return ShapedRivers(lowered[originals], sections, originals)
