"""Giving new channels their bends, valleys and water, and tracing the small streams of new ground."""

import dataclasses

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import accumulate, downstream_order, find_outlets, route
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur, smoothstep
from worldbake_pipeline.terrain.hydrology.centrelines import Centrelines
from worldbake_pipeline.terrain.hydrology.channels.cross_sections import FAIRWAY_WIDTH
from worldbake_pipeline.terrain.hydrology.channels.hydraulic_geometry import depths
from worldbake_pipeline.terrain.hydrology.channels.meanders import migrate
from worldbake_pipeline.terrain.hydrology.channels.shaping import ShapingInputs
from worldbake_pipeline.terrain.hydrology.ground_samples import node_waters
from worldbake_pipeline.terrain.hydrology.joined_network import Table
from worldbake_pipeline.terrain.hydrology.lakes import FIRST_LAKE, WaterBodies
from worldbake_pipeline.terrain.hydrology.long_profiles import monotonic_surface
from worldbake_pipeline.terrain.hydrology.river_table import (
    FREEBOARD,
    UnlevelledRivers,
    catchment,
    incised_surface,
    level_rivers,
)
from worldbake_pipeline.terrain.hydrology.streams import TileContext, pin_rivers, trace_streams
from worldbake_pipeline.terrain.hydrology.tiers import VALLEY_REACH, Tier
from worldbake_pipeline.terrain.landscape.stream_power import JITTER
from worldbake_pipeline.terrain.reshaping.forms import smoothed
from worldbake_pipeline.terrain.reshaping.local_land import PITCH, LocalLand, as_line
from worldbake_pipeline.terrain.reshaping.rerouting import CLEARANCE, NewChannels

SWING = 5.0  # cells, and a radius more, that a channel's bends may stray from its line
SIDE_SLOPE, SIDE_RUN = 0.22, 30.0  # of a new valley's sides, which steepen so as to end within so many cells
TRACED = 4  # as in `Tier`: it sets how near a stream comes to a river before it joins it


def _lines(channels: NewChannels) -> Centrelines:
    x, z = as_line(channels.points).T.copy()
    return Centrelines(x, z, channels.receivers.copy(), channels.inflow.copy(), np.arange(x.size))


def meander(land: LocalLand, channels: NewChannels, heights: Array, room: Array) -> NewChannels:
    """`room` is the cells from other water. The ends, and the copies of the land's nodes, stay where they are."""
    limit = np.minimum(land.at(room, channels.points) - channels.radius - CLEARANCE, SWING + channels.radius).clip(0)
    lines = migrate(land.recipe, _lines(channels), 2 * channels.radius, land.sampler(heights), limit)[0]
    bent = NewChannels(**{name: column[lines.cells] for name, column in vars(channels).items()})
    own = np.arange(lines.x.size)
    is_root, is_first = lines.receivers == own, np.isin(own, np.unique(lines.cells, return_index=True)[1])
    origins = np.where(is_root, find_outlets(channels.receivers)[lines.cells], lines.cells)
    is_fixed = is_root | is_first & np.isfinite(channels.given[origins]) & (channels.receivers[origins] != origins)
    points = np.where(is_fixed, channels.points[origins], lines.x + 1j * lines.z)
    given = np.where(is_fixed, channels.given[origins], np.nan)
    # A copy's level is fixed, and may lie above a tributary's, which therefore joins just below it.
    receivers = np.where((is_fixed & ~is_root)[lines.receivers], lines.receivers[lines.receivers], lines.receivers)
    return dataclasses.replace(bent, points=points, receivers=receivers, inflow=lines.inflow, given=given)


def _standing(land: LocalLand, channels: NewChannels, heights: Array, bodies: WaterBodies) -> tuple[Array, ...]:
    """Each node's ground, zone and body, and the bodies' levels. A node of a fixed level is a body of its own."""
    graph = _lines(channels).graph(land.recipe.size)
    beds = land.sampler(heights)(*graph.cells())
    zone, body = node_waters(graph, bodies, land.step, beds)
    fixed = np.where(np.isnan(channels.given), np.where(body > 0, np.nan, channels.heights), channels.given)
    # Only the ends and the corners of a drawn profile are fixed, so that pools and steps can form between them.
    is_fixed, rank = np.isfinite(fixed), np.arange(fixed.size)
    is_fixed &= np.isfinite(channels.given) | (rank % 8 == 0) | np.isnan(fixed[channels.receivers])
    body[is_fixed] = bodies.levels.size + np.arange(np.count_nonzero(is_fixed))
    return beds, zone, body, np.append(bodies.levels, fixed[is_fixed]).astype(np.float32)


def long_profile(land: LocalLand, channels: NewChannels, heights: Array, bodies: WaterBodies) -> Array:
    """Each node's surface: just under the ground, as far as it can be without rising downstream."""
    beds, _, body, levels = _standing(land, channels, heights, bodies)
    graph = _lines(channels).graph(land.recipe.size)
    graph.sort()
    wanted = np.fmin(incised_surface(land.recipe, graph, beds), channels.highest)
    wanted = np.where(np.isnan(channels.heights), wanted, channels.heights).astype(np.float32)
    return monotonic_surface(graph.edges, wanted, np.full(beds.size, -np.inf, np.float32), levels[body])


def open_valleys(land: LocalLand, channels: NewChannels, surface: Array, heights: Array) -> Array:
    """The heights with a valley along each channel, and with a bench under one that would lie above the ground."""
    (distance, owners), size = land.nearest(channels.points), land.recipe.cell_size
    banks = (surface + FREEBOARD * land.grain).astype(np.float32)
    exact, cut = banks[owners], (land.at(heights, channels.points) - banks).astype(np.float32)[owners]
    bank = exact + (smoothed(exact, 5) - exact) * smoothstep(3, 12, distance)
    radius, cut = (smoothed(values, 5) for values in (channels.radius.astype(np.float32)[owners], cut))
    uneven = land.noise("valleys", 44).clip(-1, 1)
    floor = radius + (1.5 + 1.5 * radius.clip(0, 5)) * (1 + 0.8 * uneven)
    beyond = (distance - floor).clip(0) * (1 + 0.3 * uneven)
    slope = np.maximum(SIDE_SLOPE * size, 1.2 * cut / SIDE_RUN)
    ceiling = bank + slope * beyond * (0.6 + beyond / SIDE_RUN)
    # Only what the channel itself lacks is dug or filled, so a natural valley's sides stay as they are.
    dug = np.minimum((heights - ceiling).clip(0), 2.5 * cut.clip(0)) * smoothstep(1.5 * SIDE_RUN, SIDE_RUN, beyond)
    filled = (bank - size * beyond * (0.05 + 0.015 * beyond) - heights).clip(0)
    filled = np.minimum(filled, 3 * (-cut).clip(0) + land.grain) * smoothstep(SIDE_RUN, SIDE_RUN / 2, beyond)
    return (heights + blur((filled - dug).astype(np.float32), 1)).astype(np.float32)


def level_channels(
    land: LocalLand, channels: NewChannels, surface: Array, heights: Array, bodies: WaterBodies
) -> Table:
    """Their table, as that of a tile's streams. `surface` is from `long_profile`."""
    recipe, graph = land.recipe, _lines(channels).graph(land.recipe.size)
    beds, zone, body, levels = _standing(land, channels, heights, bodies)
    is_wet = (body > 0) & (body < bodies.levels.size)
    graph.x[is_wet], graph.z[is_wet] = np.rint(graph.x[is_wet]), np.rint(graph.z[is_wet])  # so its cell has its level
    copies = body[np.isfinite(channels.given)]
    wanted, none = np.maximum(surface, bodies.levels[zone]), np.full(beds.size, -np.inf, np.float32)
    # A river that boats could follow stays so.
    rivers = land.rivers
    boats = rivers.points[(rivers.table["depth"] > 3 * land.grain) & (2 * rivers.radius >= FAIRWAY_WIDTH - 0.01)]
    is_start = np.isin(channels.points, boats) & np.isfinite(channels.given)
    fairway = accumulate(channels.receivers, downstream_order(channels.receivers), is_start.astype(np.float64))
    reach = VALLEY_REACH + float(channels.radius.max())
    around = ShapingInputs(
        land.sampler(heights), bodies.levels[zone], PITCH, catchment(recipe), np.flatnonzero(fairway), np.inf, reach
    )
    sources = ~graph.node_mask(graph.edges[:, 1])
    table = level_rivers(recipe, UnlevelledRivers(graph, sources, wanted, none, body, none), levels, around)
    if np.isfinite(channels.widths).any():
        nearest = land.nearest(channels.points)[1][land.cells(table["x"] + 1j * table["z"])]
        drawn = (channels.widths[nearest] * recipe.cell_size).astype(np.float32)
        table["depth"] = np.where(np.isnan(drawn), table["depth"], depths(np.nan_to_num(drawn), land.grain))
        table["width"] = np.where(np.isnan(drawn), table["width"], drawn)
    body = table["lake"] + FIRST_LAKE
    lake = np.where(body < bodies.levels.size, table["lake"], np.int32(-1))
    return table | {"junction": np.isin(body, copies).astype(np.uint8), "lake": lake}


def trace_small_streams(
    land: LocalLand, heights: Array, bodies: WaterBodies, given: Array, is_wet: Array, is_new: Array, is_open: Array
) -> Table:
    """The streams that rise where the ground `is_new`, and reach the `given` segments or water where it `is_open`."""
    recipe, grid = land.recipe, land.grid
    channels = pin_rivers(recipe, given[:, :10])
    floor, owners = channels.draw(grid)
    surface = np.where(owners >= 0, floor * np.float32(recipe.cell_size), heights)
    flow = route(surface, is_wet | (owners >= 0), JITTER, subkey(recipe.seed, "reshaped streams"))
    water = accumulate(flow.receivers, flow.order, (land.rain * np.float32(PITCH**2)).ravel())
    is_head = (water >= catchment(recipe)) & (is_new & is_open).ravel()
    # None runs out of the open ground, or through a hollow that the land had before.
    is_lost = ~is_open | (flow.filled > surface + land.grain)
    stops = np.where(is_lost.ravel(), np.arange(is_lost.size), flow.receivers).astype(np.int32)
    is_head &= ~is_lost.ravel()[find_outlets(stops)]
    found = accumulate(flow.receivers, flow.order, is_head.astype(np.float32)) > 0
    inflow = channels.add(grid, flow.receivers, found, surface / np.float32(recipe.cell_size), water, owners, is_lost)
    around = TileContext(land.window, land.window, land.sampler(heights), given[:, :10], bodies, land.step)
    return trace_streams(recipe, Tier(PITCH, PITCH, TRACED, catchment(recipe), 0, 0), channels, inflow, around)
