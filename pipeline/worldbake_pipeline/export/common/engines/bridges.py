"""Roads' bridges as meshes in metres: stone arches, or timber on trestles.

Their blocks would meet an engine's smooth road in a step of up to a block, and have railings a block high. So each is
built again along its road's line.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.engines.plants import ground_at
from worldbake_pipeline.export.common.engines.splines import road_lines
from worldbake_pipeline.export.common.meshes.glb import Primitive, matte_material
from worldbake_pipeline.export.common.meshes.solids import flat_primitives, swept
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.compression import digest
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.reading.structures import Listed, window_of
from worldbake_pipeline.store.reading.world import World, regions_of
from worldbake_pipeline.terrain.roads.laying import runs_of
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, BUILT, FORD
from worldbake_pipeline.terrain.sketch.geometry import box_around, chainage

# A row of structures.json, a hash of its model, and how to build that.
PlacedModel = tuple[SidecarFields, int, Callable[[], list[Primitive]]]

PROBE = 0.25  # cells between the points at which a road is checked for a deck
PROBES_AT_ONCE = 1024
LANDING = 1.5  # cells by which a deck runs on over the road at each end, where the ground falls away between cells
LONGEST = 512  # cells of a bridge beyond a window that are taken into account
MOST_SECTIONS = 600
# These are metres.
SECTIONS_APART, LIFT, FOOTING = 0.5, 0.03, 1.5
ARCH_BAY, PIER, CROWN, PARAPET = 16.0, 1.1, 0.8, (0.45, 0.95)
TRESTLE_BAY, POSTS_APART, RAILS = 7.0, 2.2, (0.55, 1.05)


class Span(NamedTuple):
    """Each is [sections], in metres."""

    along: Array
    line: Array  # [sections, 3]: the middle of the deck
    ground: Array
    half_width: Array

    def at(self, along: Array) -> "Span":
        def pick(values: Array) -> Array:
            return np.interp(along, self.along, values)

        return Span(along, np.stack([*map(pick, self.line.T)], axis=-1), pick(self.ground), pick(self.half_width))

    def spaced(self, apart: float) -> Array:
        """Even distances from end to end."""
        return np.linspace(0, self.along[-1], min(math.ceil(self.along[-1] / apart), MOST_SECTIONS) + 1)

    def beam(
        self, along: Array, across: tuple[float, float], inset: tuple[float, float], *heights: Array | float
    ) -> Array:
        """Solids through sections at `along`, [..., sections], between two heights over the deck.

        Their sides are at `across`, from −1 at the left edge to 1 at the right, plus `inset` metres.
        """
        part, ahead = self.at(along), self.at(along + SECTIONS_APART).line - self.at(along - SECTIONS_APART).line
        right = np.cross(ahead, (0, 1, 0))
        right /= np.linalg.norm(right, axis=-1, keepdims=True)
        corners = [
            part.line
            + right * (across[side] * part.half_width + inset[side])[..., None]
            + np.multiply.outer(heights[level] + 0 * along, (0, 1, 0))
            for side, level in ((0, 0), (1, 0), (1, 1), (0, 1))
        ]
        return swept(np.stack(corners, axis=-2))

    def uprights(self, places: Array, thickness: float) -> tuple[Array, Array]:
        """The two sections of a short beam at each of some places, and the height over the deck of its footing."""
        along = places.clip(thickness, self.along[-1] - thickness)[:, None] + np.array([-0.5, 0.5]) * thickness
        part = self.at(along)
        return along, np.minimum(part.ground - part.line[..., 1], 0) - FOOTING


def _arches(span: Span) -> dict[str, list[Array]]:
    along, piers = span.along, span.spaced(ARCH_BAY)
    half, drop = piers[1] / 2, (span.line[:, 1] - span.ground).clip(0)
    opening = np.minimum(np.abs(along % piers[1] - half) / max(half - PIER, 0.1), 1)
    rise = min(half - PIER, max(0.7 * drop.max() - CROWN, 0.3))
    under = -CROWN - max(rise, 0) * (1 - np.sqrt(1 - opening**2))
    sections, footing = span.uprights(piers, 2 * min(PIER, half / 2))
    walls = [span.beam(along, (-1, 1), (0, 0), under, -0.1), span.beam(sections, (-1, 1), (-0.6, 0.6), footing, -0.4)]
    for side, inset in ((-1, (-PARAPET[0], 0)), (1, (0, PARAPET[0]))):
        walls.append(span.beam(along, (side, side), inset, under, PARAPET[1]))
    return {"stone_bricks": walls, "cobblestone": [span.beam(along, (-1, 1), (0, 0), -0.1, 0)]}


def _trestles(span: Span) -> dict[str, list[Array]]:
    along, (posts, _) = span.spaced(POSTS_APART), span.uprights(span.spaced(POSTS_APART), 0.18)
    legs, footing = span.uprights(span.spaced(TRESTLE_BAY), 0.4)
    frame = [span.beam(legs, (-1, 1), (-0.5, 0.5), -1.0, -0.6)]
    for side in (-1, 0, 1):
        frame.append(span.beam(legs, (side, side), (-0.2, 0.2), footing, -1.0))
        frame.append(span.beam(along, (side, side), (-0.15, 0.15), -0.6, -0.15))
    for side in (-1, 1):
        frame.append(span.beam(posts, (side, side), (-0.09, 0.09), 0, RAILS[1] + 0.15))
        frame += [span.beam(along, (side, side), (-0.05, 0.05), top - 0.14, top) for top in RAILS]
    return {"pine_planks": frame, "oak_planks": [span.beam(span.along, (-1, 1), (-0.25, 0.25), -0.15, 0)]}


def _causeway(span: Span) -> dict[str, list[Array]]:
    return {"cobblestone": [span.beam(span.along, (-1, 1), (0, 0), -0.5, 0)]}


BUILDERS = {"stone": _arches, "timber": _trestles, "paving": _causeway}


def is_road_bridge(entry: Listed) -> bool:
    return entry["name"] == "bridge" and entry.get("material") in BUILDERS


def _has_deck(world: World, points: Array, around: Window) -> Array:
    """Bool [points]: whether each lies on a bridge or a ford."""
    cells, found = np.rint(points).astype(int), np.zeros(len(points), np.bool_)
    for first in range(0, len(cells), PROBES_AT_ONCE):
        x, z = cells[(some := slice(first, first + PROBES_AT_ONCE))].T
        if min((box := box_around(cells[some], 1).clipped(around)).shape) > 0:
            built = np.pad(regions_of(world).read_around("drawn", box)[..., BUILT], 1)
            rows, columns = (z - box.z + 1).clip(0, box.depth + 1), (x - box.x + 1).clip(0, box.width + 1)
            found[some] = np.isin(built[rows, columns], (FORD, BRIDGE))
    return found


def _spans(world: World, road: dict[str, Array], around: Window) -> Iterator[Span]:
    """In metres from the world's first cell."""
    stations, cell = chainage(np.column_stack([road["x"], road["z"]])), world.cell_size

    def road_at(cells: Array) -> list[Array]:
        return [np.interp(cells, stations, road[name]) for name in ("x", "z", "y", "width")]

    probes, reach = np.append(np.arange(0, stations[-1], PROBE), stations[-1]), round(LANDING / PROBE)
    has_deck = _has_deck(world, np.column_stack(road_at(probes)[:2]), around)
    for run in runs_of(np.convolve(has_deck, np.ones(2 * reach + 1))[reach:-reach] > 0) if has_deck.any() else ():
        first, last = probes[run][[0, -1]]
        cells = np.linspace(first, last, min(math.ceil((last - first) * cell / SECTIONS_APART), MOST_SECTIONS) + 1)
        x, z, y, width = road_at(cells)
        ground, along = ground_at(world, x, z)[0], (cells - first) * cell
        # Each end is eased to the ground, unless the road itself ends in the air.
        misses = np.where(has_deck[run][[0, -1]], 0, (ground - y)[[0, -1]])
        y += np.interp(along, along[[0, -1]], misses)
        if last > first:
            yield Span(along, np.column_stack([x * cell, np.maximum(y, ground) + LIFT, z * cell]), ground, width / 2)


def _primitives(world: World, parts: dict[str, Array]) -> list[Primitive]:
    """Each part has the colour of the block that it is named for."""
    table, found = block_table(world.manifest), list[Primitive]()
    for name, faces in parts.items():
        block, state = table.palette.find(name)
        found += flat_primitives(faces, matte_material(name, table.blocks[world.palette[block]].colour_of(state)))
    return found


def bridge_models(export: Export, entries: Sequence[Listed]) -> Iterator[PlacedModel]:
    """`entries` are the window's structures. Of a bridge that leaves the window, only the faces inside it are kept."""
    world, window, cell = export.world, export.window, export.world.cell_size
    listed = [(window_of(entry), entry["material"]) for entry in entries if is_road_bridge(entry)]
    corner, around = np.array([window.x, 0, window.z]) * cell, window.grown(LONGEST).clipped(world.manifest.window)

    def is_inside(places: Array) -> Array:
        cells = (places - corner)[:, ::2] / cell + 0.5
        return np.asarray(((cells >= 0) & (cells < (window.width, window.depth))).all(axis=1))

    for span in (span for _, road in road_lines(world) for span in _spans(world, road, around)):
        cells = np.rint(span.line[:, ::2] / cell).tolist()
        material = next((material for box, material in listed if any(box.holds(*one) for one in cells)), "paving")
        solids = {name: np.vstack(faces) for name, faces in BUILDERS[material](span).items()}
        parts = {name: faces[is_inside(faces.mean(axis=1))] for name, faces in solids.items()}
        if (corners := np.vstack(list(parts.values())).reshape(-1, 3)).size:
            middle = span.line[len(span.line) // 2].round(3)
            row: SidecarFields = dict(zip("xyz", (middle - corner).tolist(), strict=True))
            row |= {"name": "bridge", "material": material, "length": round(span.along[-1] / cell), "markers": []}
            row |= {"rotation": 0, "size": np.ptp(corners, axis=0).round(3).tolist()}
            local = {name: faces - middle for name, faces in parts.items()}
            yield row, digest(corners - middle), functools.partial(_primitives, world, local)
