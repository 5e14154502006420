"""Choosing the river mouths that get deltas, and joining each delta to the river graph."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.masks import painted_mask
from worldbake_pipeline.grids.bands import in_bands
from worldbake_pipeline.grids.flow_routing import Routing, accumulate, flow_path
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.resample import upsample_at
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology import deltas
from worldbake_pipeline.terrain.hydrology.channels.hydraulic_geometry import widths
from worldbake_pipeline.terrain.hydrology.graph import RiverGraph
from worldbake_pipeline.terrain.hydrology.ground_samples import GroundSampler, zones_at
from worldbake_pipeline.terrain.hydrology.lakes import FIRST_LAKE, SEA_BODY, WaterBodies
from worldbake_pipeline.terrain.landscape.cliffs import FETCH
from worldbake_pipeline.terrain.landscape.global_grid import Landscape, grain

# The denudation rate in metres a year, at a slope of 1 and a runoff of 1000 mm a year.
DENUDATION = 0.001
# Cells of delta for each cell of such land upstream.
LAND_PER_SEDIMENT = 0.15
# The most of a lake that its delta may fill.
LAKE_SHARE = 0.1
MIN_AREA = 500  # cells
# For a drawn river's delta, in cells: its least area, and how far the mouth may be from where it was drawn.
DRAWN_AREA, DRAWN_DISTANCE = 2500, 40
DISTRIBUTARY = 0.66  # of the river's width, after the first fork
LONG_CROSSING = 200  # cells of a delta's plain, over which a river cannot keep one heading
COLUMNS = {"x": "f4", "z": "f4", "lake": "i4", "area": "f8", "sediment": "f8", "mouths": "i4", "waves": "f4"}


@dataclass
class Deltas:
    built: Array  # float32 [z, x] on the global grid: metres added to the ground
    table: dict[str, Array]  # `COLUMNS`, each [deltas]: x and z in world cells, area in m², sediment in m³ a year
    entered: dict[int, float]  # for each node on a delta, the level of the water that it enters
    warnings: list[str]


def sediment_load(landscape: Landscape, flow: Routing, rain: Array, cell_size: float) -> Array:
    """Float32 [cells], flat: the sum of slope × rain × world cells over all that drains through each grid cell."""
    filled = flow.filled.ravel()
    slopes = (filled - filled[flow.receivers]).clip(0) / np.float32(landscape.step * cell_size)
    return accumulate(flow.receivers, flow.order, (slopes * rain.ravel() * landscape.step**2).astype(np.float32))


def _max_deltas(recipe: SizedRecipe) -> int:
    if recipe.deltas.count is not None:
        return recipe.deltas.count
    return min(round(2 * np.sqrt(np.prod(recipe.size, dtype=float)) / 2048 + 0.7), 24) * recipe.landscape.generated


def _first_wet(node: int, receivers: Array, graph: RiverGraph, above_water: Callable[[Array, Array], Array]) -> int:
    """The first node downstream that is still under water, or −1."""
    path = flow_path(receivers, node, 400)
    wet = np.flatnonzero(above_water(*(cells[path] for cells in graph.cells())) < 0)
    return path[wet[0]] if wet.size else -1


def _cross_plain(
    graph: RiverGraph, start: int, width: float, channels: Array, heights: Array, step: int, unit: float, key: int
) -> None:
    """Lead a river, `width` cells wide, from its buried mouth to the channel that is nearest over low ground."""
    run_x, run_z = graph.x[channels] - graph.x[start], graph.z[channels] - graph.z[start]
    along, lengths = np.linspace(0, 1, 12)[:, None], np.hypot(run_x, run_z)
    across, down = graph.x[start] + along * run_x, graph.z[start] + along * run_z
    crossed = heights[(down // step).astype(int), (across // step).astype(int)]
    best = np.argmin(lengths + 200 * (crossed.max(axis=0) - crossed.min(axis=0)) / unit)
    t = np.linspace(0, 1, int(lengths[best] / deltas.NODE_SPACING) + 2)[1:-1]
    wavelength = 7 + 2 * width
    wave = fractal(key, Window(start, 0, t.size + 1, 1), wavelength, 2)[0, 1:]
    sway = wave * np.minimum(4 * t * (1 - t), 0.6) * min(0.2, wavelength / (lengths[best] + 1))
    # A long crossing also has wide bends: the widest that keep to the plain.
    bends = max(round(2 * lengths[best] / max(deltas.BEND_WIDTHS * width, LONG_CROSSING, 0.45 * lengths[best])), 1)
    sizes = np.interp(t, np.linspace(0, 1, bends), 0.4 + 0.9 * uniform(key, np.full(bends, start), np.arange(bends)))
    wide = np.sin(np.pi * bends * t) * sizes * 2 * deltas.BEND_SWING / bends
    limits, low, high = np.array(heights.shape) * step - step, crossed[:, best].min(), crossed[:, best].max()
    for share in (1, -1, 0.5, -0.5, 0) if lengths[best] > LONG_CROSSING else (0,):
        aside = sway + share * wide
        x = (graph.x[start] + t * run_x[best] - aside * run_z[best]).clip(0, limits[1])
        z = (graph.z[start] + t * run_z[best] + aside * run_x[best]).clip(0, limits[0])
        under = heights[(z // step).astype(int), (x // step).astype(int)]
        if ((under >= min(low, 0)) & (under <= high + unit)).all():
            break
    path = np.concatenate([[start], graph.add_nodes(*(v.astype(np.float32) for v in (x, z))), [channels[best]]])
    graph.add_edges(np.column_stack([path[:-1], path[1:]]))


@dataclass
class _DeltaBuilder:
    """Builds deltas one after another. The graph must not fork yet. For `body` and `load`, see `add_deltas`."""

    recipe: SizedRecipe
    landscape: Landscape
    bodies: WaterBodies
    graph: RiverGraph
    body: Array
    load: Array

    def __post_init__(self) -> None:
        recipe, bodies, graph = self.recipe, self.bodies, self.graph
        self.receivers = np.arange(self.body.size)
        self.receivers[graph.edges[:, 0]] = graph.edges[:, 1]
        graph.sort()
        self.water, self.sizes = graph.discharge(), np.bincount(bodies.grid.ravel(), minlength=bodies.levels.size)
        self.widths = widths(recipe, self.water) / recipe.cell_size
        self.protected = painted_mask(recipe.masks.protected, bodies.grid.shape)
        self.built = np.zeros(bodies.grid.shape, np.float32)
        self.bed = self.landscape.heights + self.landscape.change + self.built
        self.entered: dict[int, float] = {}
        self.rows: list[dict[str, float]] = []  # each by `COLUMNS`
        self.under_water: dict[int, list[int]] = {}  # by body: the nodes that a later delta must not bury

    def mouths(self) -> Array:
        """The last nodes on land before open water, those with the most sediment first."""
        body, receivers = self.body, self.receivers
        onward = receivers[receivers[receivers[receivers]]]
        mouths = np.flatnonzero((body == 0) & (body[receivers] > 0) & (body[onward] == body[receivers]))
        return mouths[np.argsort(-self.load[mouths], kind="stable")]

    def _waves(self, x: float, z: float, into: int, key: int) -> float:
        """Wave dominance, from 0 to 1: low in a lake, and at sea rising with the open water before the mouth."""
        if self.recipe.deltas.waves is not None:
            return self.recipe.deltas.waves
        if into != SEA_BODY:
            return 0.15 + 0.3 * deltas.chance(key, "waves")
        grid, step = Window.from_shape(self.bodies.grid.shape), self.landscape.step
        near = Window(int(x // step), int(z // step), 1, 1).grown(int(FETCH / step) + 1).clipped(grid)
        open_sea = float(self.landscape.sea[near.within(grid)].mean())
        return float(np.clip(0.5 + 3 * (open_sea - 0.45) + 0.9 * (deltas.chance(key, "waves") - 0.5), 0, 1))

    def min_area(self, node: int) -> float:
        """The area of the smallest visible delta, in cells."""
        return max(MIN_AREA, 40 * self.landscape.step**2, 16 * float(self.widths[node]) ** 2)

    def supplied_area(self, node: int) -> float:
        """The cells of land that a mouth's sediment builds."""
        area = LAND_PER_SEDIMENT * self.recipe.deltas.size * float(self.load[node])
        if (into := self.body[self.receivers[node]]) == SEA_BODY:
            return area
        return min(area, LAKE_SHARE * self.sizes[into] * self.landscape.step**2)

    def is_crowded(self, node: int, area: float, rivals: Array) -> bool:
        """Whether a delta would be near another, or near the mouth of a river with more sediment."""
        graph, (x, z) = self.graph, (self.graph.x[node], self.graph.z[node])
        near = np.hypot(graph.x[rivals] - x, graph.z[rivals] - z) < 1.5 * np.sqrt(area)
        if (near & (self.load[rivals] > self.load[node])).any():
            return True
        return any(
            np.hypot(x - row["x"], z - row["z"]) < 2 * (np.sqrt(area) + np.sqrt(row["area"]) / self.recipe.cell_size)
            for row in self.rows
        )

    def build_with_retries(self, node: int, area: float, ground: GroundSampler) -> bool:
        """Retry `build` with other channels, then less open water, then less land, until a delta fits."""
        areas = np.maximum(area * np.array([1, 1, 1, 0.7, 0.5, 0.3, 0.15, 0]), self.min_area(node))
        return any(self.build(node, float(area), ground, attempt) for attempt, area in enumerate(areas))

    def build(self, node: int, area: float, ground: GroundSampler, attempt: int = 0) -> bool:
        """Build a delta of `area` cells at a mouth. Returns False, and changes nothing, if none fits."""
        recipe, bodies, graph, step = self.recipe, self.bodies, self.graph, self.landscape.step
        into, grid, unit = int(self.body[self.receivers[node]]), bodies.grid, grain(recipe)
        level, bed = float(bodies.levels[into]), self.bed
        water = in_bands(lambda rows: (grid[rows] == into) & (bed[rows] < level), grid.shape)
        x, z = graph.x[node], graph.z[node]
        key, clearance = subkey(recipe.seed, f"delta {x:.0f} {z:.0f} {attempt}"), max(1 - 0.3 * attempt, 0.4)
        waves = self._waves(x, z, into, key)
        site = deltas.DeltaSite(x, z, area, DISTRIBUTARY * float(self.widths[node]), level, waves, key, clearance)
        if not (tree := deltas.grow_distributaries(site, water, step)):
            return False
        allowed = in_bands(lambda rows: (grid[rows] == into) | ((grid[rows] == 0) & (bed[rows] >= level)), grid.shape)
        box, added = deltas.build_land(site, tree, bed, water, allowed, step, unit)
        cells, trial = box.within(Window.from_shape(grid.shape)), self.built.copy()
        if self.protected is not None and (self.protected[cells][added > 0] > 0.5).any():
            return False
        trial[cells] += added

        def above_water(column: Array, row: Array) -> Array:
            heights = ground(column, row) + upsample_at(trial, step, column, row)
            heights -= bodies.levels[into]
            within = zones_at(grid, step, column, row) == into
            return np.where(within, heights, np.abs(heights))

        kept, ends = deltas.trim(tree, Window(0, 0, *recipe.size), above_water, unit)
        beyond = 0 if into == SEA_BODY else _first_wet(int(self.receivers[node]), self.receivers, graph, above_water)
        if ends.sum() < 2 or beyond < 0:  # too few mouths, or the delta would bury the lake's outlet
            return False
        if (earlier := self.under_water.get(into)) and (above_water(*(v[earlier] for v in graph.cells())) >= 0).any():
            return False
        self.built, numbers, kept[0] = trial, np.full(kept.size, node), False
        numbers[kept] = graph.add_nodes(tree.x[kept], tree.z[kept])
        graph.keep_edges(graph.edges[:, 0] != node)
        graph.add_edges(numbers[tree.edges()[kept[1:]]], tree.shares[kept])
        self.entered |= dict.fromkeys(numbers[kept & ~ends].tolist(), level)
        for start, curve, end in deltas.anabranches(site, tree, kept & ~ends):
            column, row = (np.rint(along).astype(np.int64) for along in (curve.real, curve.imag))
            on_map = (column >= 0) & (column < recipe.size[0]) & (row >= 0) & (row < recipe.size[1])
            if on_map.all() and (np.abs(above_water(column, row) - 1.25 * unit) < 1.25 * unit).all():  # over the plain
                path = np.concatenate([[numbers[start]], graph.add_nodes(curve.real, curve.imag), [numbers[end]]])
                graph.add_edges(np.column_stack([path[:-1], path[1:]]), 0.5 * tree.shares[start])
                self.entered |= dict.fromkeys(path[1:-1].tolist(), level)
        self.under_water.setdefault(into, []).extend(numbers[ends])
        if into == SEA_BODY:  # other rivers whose mouths are buried now join the nearest channel
            for mouth in self._buried(site, tree.distance.max(), above_water):
                width, heights = float(self.widths[mouth]), self.landscape.heights + trial
                _cross_plain(graph, int(mouth), width, numbers[kept], heights, step, unit, site.key)
        else:  # the water goes on, unseen, to the lake's outlet
            graph.add_edges(np.column_stack([numbers[ends], np.full(ends.sum(), beyond)]))
            self.under_water[into].append(beyond)
        new_land = float((water[cells] & (bed[cells] + added >= level)).sum()) * (step * recipe.cell_size) ** 2
        sediment = DENUDATION * self.load[node] * recipe.cell_size**2
        values = x, z, max(into - FIRST_LAKE, -1), new_land, sediment, ends.sum(), waves
        bed[cells] = self.landscape.heights[cells] + self.landscape.change[cells] + trial[cells]
        self.rows.append(dict(zip(COLUMNS, values, strict=True)))
        return True

    def _buried(self, site: deltas.DeltaSite, radius: float, above_water: Callable[[Array, Array], Array]) -> Array:
        """The other rivers' ends that a delta in the sea has covered."""
        graph, (column, row) = self.graph, self.graph.cells()
        ends = np.flatnonzero((self.receivers == np.arange(self.body.size)) & (self.body == SEA_BODY))
        ends = ends[~graph.node_mask(graph.edges[:, 0])[ends]]
        ends = ends[np.hypot(graph.x[ends] - site.x, graph.z[ends] - site.z) < radius]
        ends = ends[upsample_at(self.built, self.landscape.step, column[ends], row[ends]) > 0]
        return ends[above_water(column[ends], row[ends]) >= 0]


def add_deltas(
    recipe: SizedRecipe,
    landscape: Landscape,
    bodies: WaterBodies,
    graph: RiverGraph,
    body: Array,
    load: Array,
    ground: GroundSampler,
) -> Deltas:
    """Build deltas at the largest river's mouth and at those with the most sediment. Changes `graph` in place.

    `body` and `load` are [nodes]: the body that each node stands in, and its `sediment_load`.
    """
    builder, max_count, warnings = _DeltaBuilder(recipe, landscape, bodies, graph, body, load), _max_deltas(recipe), []
    mouths, rows, (width, depth) = builder.mouths(), builder.rows, recipe.size
    for x, z in () if landscape.mouths is None else landscape.mouths:
        near = mouths[np.hypot(graph.x[mouths] - x, graph.z[mouths] - z) < max(DRAWN_DISTANCE, 3 * landscape.step)]
        area = max(builder.supplied_area(near[0]), DRAWN_AREA) if near.size else 0
        if not (area and builder.build_with_retries(near[0], area, ground)):
            warnings.append(f"features: there is no room for a delta at the mouth near x={x:.0f}, z={z:.0f}")
        mouths = mouths[~np.isin(mouths, near)]
    if landscape.springs is not None and recipe.deltas.count is None:  # only the drawn rivers that ask get one
        max_count = 0
    if len(rows) < max_count and mouths.size:
        largest = mouths[np.argmax(builder.water[mouths])]
        area = builder.supplied_area(largest)
        if area >= max(MIN_AREA, 40 * landscape.step**2) and not builder.is_crowded(largest, area, mouths[:0]):
            builder.build_with_retries(largest, area, ground)
    # The lakes have an allowance of their own, unless the recipe gives a count.
    in_lake = (body[builder.receivers[mouths]] != SEA_BODY) & (recipe.deltas.count is None)
    for nodes, limit in ((mouths[~in_lake], max_count), (mouths[in_lake], 2 * max_count)):
        for node in nodes[: 8 * max_count]:
            area, (x, z) = builder.supplied_area(node), (graph.x[node], graph.z[node])
            squeezed = min(x, z, width - x, depth - z) < 1.5 * np.sqrt(area)  # by the map's edge
            wanted = len(rows) < limit and area >= builder.min_area(node) and not (squeezed and rows)
            if wanted and not builder.is_crowded(node, area, mouths):
                builder.build(node, area, ground)
    table = {name: np.array([row[name] for row in rows], kind) for name, kind in COLUMNS.items()}
    return Deltas(builder.built, table, builder.entered, warnings)
