"""Refinement: eroding side valleys into one tile, level by level, where the global grid is too coarse for them.

Each level doubles the grid, bends and roughens it, and erodes it as a `Dissection`. The channels of the levels before
keep their heights and take all that reaches them. They bound every catchment, so a cell depends on little but its
surroundings, and tiles that share a halo agree. Heights are in cells.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import nearest_true
from worldbake_pipeline.grids.flow_routing import Routing, accumulate, border, drained_cells, route
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur, smoothstep, upsample, warp
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.landscape.dissection import Dissection
from worldbake_pipeline.terrain.landscape.global_grid import FINEST
from worldbake_pipeline.terrain.landscape.incision import CONFINING
from worldbake_pipeline.terrain.landscape.refinement.pinned_channels import LevelGrid, PinnedChannels
from worldbake_pipeline.terrain.landscape.sediment import colluvium
from worldbake_pipeline.terrain.landscape.stream_power import JITTER

# Cells of its level that a channel drains before it is pinned. It bounds how far a cell's influence goes.
CHANNEL = 48
HALO = 24  # cells of each level around a tile and its margin; tiles were measured to agree from 32 around the tile
STEPS = 4
# The half-width of a given river's floor, in its own half-widths; and the most, in cells of a level.
FLOOR_RADII, WIDEST_FLOOR = 5.0, 5
BEND, LAST_BEND, ROUGHNESS = 1.7, 0.9, 1.5
SLOPE_ROUGHNESS = 0.3  # of the fall across a cell. On an even slope, streams would run side by side and never gather.
DEM_BEND = 0.35  # as a share of the bends above, so that real ridges stay where they are
MAX_DEPRESSION = 0.3  # of a grid cell's width: a stream is not led across a dry depression that is deeper
# Where a given river lies less than SHORE_HEIGHT cells above standing water, the ground stays as it was for the first
# of SHORE_FADE cells around it, and is free from the second. Else its mouth could dry out, or the water flood it.
SHORE_HEIGHT, SHORE_FADE = 4.0, (3.0, 8.0)
SINKING = 0.25  # of the freeboard, by which each tier lowers a mouth, so that resampling cannot dry it


@dataclass(frozen=True)
class RefinementInputs:
    """The inputs of refinement. Each function gives float32 [z, x] over a level's grid."""

    recipe: SizedRecipe
    whole: Window  # in world cells
    spacing: int  # of the level to start from
    finest: int  # and of the last
    ground: Callable[[LevelGrid], Array]  # the unrefined heights
    levels: Callable[[LevelGrid], Array]  # of the standing water that may cover each cell, or −inf
    rain: Callable[[LevelGrid], Array]  # as a share of 1000 mm a year
    freedom: Callable[[LevelGrid], Array]  # from 0, where the ground must stay as it is, to 1
    catchment: float  # the water at which a stream starts, in world cells
    freeboard: float  # the height of a given channel above its water
    # For a DEM: the share of each level's erosion to keep, after removing what the DEM could resolve. Else None.
    dem_share: float | None = None


def grids_for(tile: Window, whole: Window, coarsest: int, finest: int) -> list[LevelGrid]:
    """The windows that a tile of world cells needs, from the coarsest level to the finest."""
    grids, wanted, spacing = [], tile.reduced(finest), finest
    while spacing <= coarsest:
        grids.append(LevelGrid(wanted.grown(HALO).clipped(whole.reduced(spacing)), spacing))
        wanted, spacing = grids[-1].window.reduced(2), 2 * spacing
    return grids[::-1]


class _Level:
    def __init__(self, world: RefinementInputs, grid: LevelGrid, ground: Array, channels: PinnedChannels) -> None:
        self.world, self.grid, self.ground, self.channels = world, grid, ground, channels
        self.key, self.levels = subkey(world.recipe.seed, f"refinement {grid.spacing}"), world.levels(grid)
        channels.crop(grid)
        self.pin()
        near = (self.owners >= 0) & np.append(channels.fixed(), False)[self.owners]
        self.freedom = world.freedom(grid) * smoothstep(0.12, 0.0, blur(near.astype(np.float32), 10))

    def noise(self, name: str, wavelength: float, octaves: int, persistence: float) -> Array:
        return fractal(subkey(self.key, name), self.grid.window, wavelength, octaves, persistence)

    def pin(self) -> None:
        """Find the cells whose height is fixed: those under water, and those of the channels."""
        floor, self.owners = self.channels.draw(self.grid)
        self.is_water = self.ground < self.levels
        self.outlets = self.is_water | (self.owners >= 0)
        self.floor = np.where(self.is_water, self.levels, floor)

    def bend(self, name: str, amount: float) -> None:
        """Warp the ground and the channels by noise, to hide the coarser grid's straight lines."""
        amount *= DEM_BEND if self.world.dem_share else 1
        shifts = [self.noise(f"{name} {axis}", 13, 3, 0.45) * (np.float32(amount) * self.freedom) for axis in "xz"]
        self.ground = warp(self.ground, shifts[0], shifts[1])
        self.channels.follow_warp(self.grid, shifts[0], shifts[1])

    def route(self, surface: Array, iteration: int) -> Routing:
        within = self.grid.window.x, self.grid.window.z, self.world.whole.reduced(self.grid.spacing).width
        return route(surface, self.outlets, JITTER, subkey(self.key, f"routing {iteration}"), within)

    def erode(self) -> tuple[Routing, Array]:
        """Returns the last routing, and the eroded heights before soil creep."""
        spacing = self.grid.spacing
        self.bend("bend", BEND)
        relief = blur(np.abs(self.ground - blur(self.ground, 2)), 2) + np.float32(0.004 * spacing)
        before = np.maximum(self.ground, self.levels)
        work = Dissection(self.world.recipe, self.grid.window, spacing, before)
        relief += work.slopes * np.float32(SLOPE_ROUGHNESS * spacing)
        self.ground += ROUGHNESS * relief * self.noise("roughness", 5, 2, 0.7) * self.freedom
        self.pin()
        surface = np.where(self.outlets, self.floor, self.ground)
        radii = np.append(self.channels.radii * FLOOR_RADII + 0.6 * spacing, 0).astype(np.float32)[self.owners]
        floors = np.minimum(radii / (1 + work.slopes / CONFINING), WIDEST_FLOOR * spacing).ravel()
        for iteration in range(STEPS):
            work.erode(surface, flow := self.route(surface, iteration), floors)
            cut = surface.copy()
            work.rock.creep_over(surface)
            np.copyto(surface, self.floor, where=self.outlets)
        if share := self.world.dem_share:
            broad = blur(surface - before, 12)
            surface, cut = (before + np.float32(share) * (heights - before - broad) for heights in (surface, cut))
        self.ground, self.slopes = np.where(self.is_water, self.ground, surface), work.slopes
        return flow, cut

    def find_channels(self, flow: Routing, beds: Array) -> Array:
        """Returns the water that runs into each node, old and new, from the slopes beside it."""
        spacing = self.grid.spacing
        water = accumulate(flow.receivers, flow.order, (self.world.rain(self.grid) * np.float32(spacing**2)).ravel())
        found = water >= max(self.world.catchment, 4 * spacing**2)
        if spacing > self.world.finest:
            found |= drained_cells(flow) >= CHANNEL
        window, whole = self.grid.window, self.world.whole
        # A channel may leave the world, but one that only leaves this window is of no use.
        lost, inland = np.zeros(beds.shape, np.bool_), whole.reduced(spacing).grown(-1).clipped(window).within(window)
        lost[inland] = (border(beds.shape) & ~self.is_water)[inland]
        if spacing == self.world.spacing:
            lost |= flow.filled > beds + np.float32(MAX_DEPRESSION * spacing)
        inflow = self.channels.add(self.grid, flow.receivers, found, beds, water, self.owners, lost)
        self.channels.end_on_edge(whole, spacing)
        return inflow

    def finish(self) -> None:
        """Smooth the pinned channels' stair steps, and fill the hollows with what their slopes have shed."""
        self.ground += colluvium(self.ground)
        self.ground += (blur(self.ground, 1) - self.ground) * np.maximum(smoothstep(0.5, 0.1, self.slopes), 0.3)
        self.bend("last bend", LAST_BEND)

    def kept_shores(self) -> tuple[Array, Array]:
        """Two float32 [z, x] maps: 1 where a given river nears standing water, fading to 0; and how far that sinks."""
        is_low = np.append(self.channels.is_given, False)[self.owners] & (self.floor < self.levels + SHORE_HEIGHT)
        distance, nearest = nearest_true(is_low)
        is_mouth = self.floor <= self.levels + np.float32(1.01 * self.world.freeboard)
        sinking = blur(is_mouth.take(nearest).astype(np.float32), 1) * np.float32(SINKING * self.world.freeboard)
        return smoothstep(*SHORE_FADE[::-1], distance.astype(np.float32)), sinking


def refine(world: RefinementInputs, window: Window, channels: PinnedChannels) -> tuple[Array, Array]:
    """A window's heights on the last level, and the water that runs into each node of `channels` from beside it.

    `channels` holds the given rivers, and gains all that are found.
    """
    first, *finer = grids_for(window, world.whole, world.spacing, world.finest)
    level = _Level(world, first, world.ground(first), channels)
    part = LevelGrid(window.reduced(world.finest), world.finest)
    if level.is_water.all():
        return world.ground(part), np.zeros(channels.x.size)
    surface = np.where(level.outlets, level.floor, level.ground)
    level.find_channels(level.route(surface, 0), surface)
    for grid in finer:
        above, below = level.grid.window, grid.window
        ground = upsample(level.ground, 2, below._replace(x=below.x - 2 * above.x, z=below.z - 2 * above.z))
        channels.subdivide()
        level = _Level(world, grid, ground, channels)
        inflow = level.find_channels(*level.erode())
    if world.finest == FINEST:
        level.finish()
    before, inside = world.ground(part), part.window.within(level.grid.window)
    change = level.ground[inside] - before
    kept, sinking = (values[inside] for values in level.kept_shores())
    change -= kept * (change + sinking)
    return before + world.freedom(part) * change, inflow
