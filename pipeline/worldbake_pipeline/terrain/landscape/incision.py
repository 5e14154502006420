"""One step of rivers and hillslopes wearing into beds of rock. Heights are in world cells.

A river cuts down at a rate of K·√A·S, where A is the area that it drains and S its slope. So under an uplift U it
settles at the slope U/√A. The step is implicit (Braun and Willett, 2013): from the outlets upstream, each cell moves
toward that slope above its receiver, a river at once and a crest slowly. Four things are added:

- Within a hillslope's length L of a crest no gully forms: the slope is U/√(A + L²).
- Each bed multiplies the slope by its resistance, up to its own talus, and wears as much more slowly. The rise is
  summed bed by bed, so a cliff stands where its bed is, on any grid.
- Ground that is left too steep slides at once, which makes planar faces and sharp ridges.
- A river cuts sideways, to a floor that widens with its size and narrows to a gorge in hard rock.

It is stable at any step, but drains every basin.
"""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.intrinsics import prefetch
from worldbake_pipeline.base.jit import Array, borrowing, inlined
from worldbake_pipeline.base.sharing import spread, together
from worldbake_pipeline.grids.bands import maps_in_bands, row_bands
from worldbake_pipeline.grids.flow_routing import Routing, split_by_outlet
from worldbake_pipeline.grids.resample import blur
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.rock_model import PILE, BedStructure, rock_model

ZERO, ONE = np.float32(0), np.float32(1)
FLOOR_SLOPE = np.float32(0.006)  # of a valley's floor toward its river, besides twice the river's own
FLOOR_WIDTH = 0.07  # its half-width in soft rock, as a share of the root of the river's area
CONFINING = np.float32(0.12)  # the slope of a river whose floor is half as wide as that
RELICT = np.float32(0.025)  # the steepest slope on top of a plateau
# With `geology.cliffs` at 1, what the hardest bed adds to its resistance and to its talus.
RESISTANCE, CLIFF = 9.0, 3.0
RATE_OF_WEAR = 0.25  # K·dt: a cell that drains only itself gets a fifth of the way to its slope in a step
# On plains and in ranges: how much steeper than that slope ground stands before it slides, and a multiplier of L.
SLIDES_AT, HILLSLOPES = (0.1, 0.35), (0.13, 0.35)
ICE_HILLSLOPES = 0.35  # what glaciers add to that multiplier. They also make the valleys' floors, so rivers make less.
RUGGED_TALUS = 0.25  # what a range adds to its province's talus
# The columns of `Bedrock.ground`, and of what a cell hands to its donors about the river whose floor it may lie on.
OFFSET, SUITE, TALUS, SLIDING, RATE, PLATEAU = range(6)
HALF_WIDTH, AWAY, GRADE = range(3)
CATCHMENTS = 32  # groups of rivers that idle cores wear at once
AHEAD = 12  # cells in the order of flow, which jumps about in memory, by which reading runs ahead


class Bedrock(NamedTuple):
    """The rock on one grid, and how it is being worn."""

    spacing: int  # world cells across a cell
    # Float32 [z, x, 6]: as in `BedStructure`; the steepest slope of loose ground; how much steeper than its settled
    # slope it stands before it slides; the step, as K·dt; and the height of a plateau, if any.
    ground: Array
    beds: Array  # float32 [suite, position, 2]: what each bed multiplies the slope by, and the talus
    hillslope: Array  # float32 [z, x]: L, in cells
    creep: Array  # float32 [z, x]: the share of a blur that a step applies
    floor_width: float  # as FLOOR_WIDTH

    def creep_over(self, heights: Array) -> None:
        """In place, one step of soil creep. It rounds crests more than hollows, whose streams carry the soil off."""
        blurred = blur(heights, 1)

        def creep(rows: slice) -> None:
            change = np.subtract(blurred[rows], heights[rows], out=blurred[rows])
            change += np.minimum(change, 0)
            heights[rows] += np.multiply(self.creep[rows], change, out=change)

        spread(creep, row_bands(heights.shape))

    def resistance_at(self, heights: Array) -> Array:
        """Float32 [z, x]: that of the bed at each cell's height."""
        structure = BedStructure(self.ground[..., OFFSET], self.ground[..., SUITE].astype(np.uint8))
        return self.beds[structure.suite, structure.positions(heights), 0]


def between(pair: tuple[float, float], share: Array) -> Array:
    return np.float32(pair[0]) + np.float32(pair[1] - pair[0]) * share


def bedrock(recipe: SizedRecipe, grid: Window, spacing: int, ruggedness: Array) -> Bedrock:
    """`ruggedness`, float32 [z, x], runs from 0 on plains to 1 in ranges, which are sharp in any rock."""
    model, cliffs = rock_model(recipe), recipe.geology.cliffs * recipe.landscape.generated
    resistance = 1 + RESISTANCE * cliffs * model.hardness**3
    resistance /= np.sqrt(resistance.mean(axis=1, keepdims=True))
    beds = np.stack([resistance, 1 + CLIFF * cliffs * model.hardness**3], axis=-1, dtype=np.float32)

    def fields(rows: slice) -> list[Array]:
        band, rugged = grid.rows(rows), ruggedness[rows]
        hillslope, talus, creep = model.traits(("hillslope", "talus", "creep"), band, spacing)
        part = ground[rows]
        part[..., OFFSET], part[..., SUITE] = model.structure(band, spacing)
        part[..., TALUS], part[..., PLATEAU] = talus + RUGGED_TALUS * rugged, np.inf
        part[..., SLIDING], part[..., RATE] = between(SLIDES_AT, rugged), RATE_OF_WEAR
        hillslope *= model.scale * between(HILLSLOPES, rugged) * (1 + ICE_HILLSLOPES * recipe.geology.glaciation)
        creep /= (1 + rugged) * np.float32(spacing)
        return [hillslope, np.minimum(creep, 0.45)]

    ground = np.empty((*grid.shape, 6), np.float32)
    hillslope, creep = maps_in_bands(fields, grid.shape)
    plains = 1.0 if recipe.ground.plains is None else recipe.ground.plains
    narrowing = 0.7 * max(recipe.geology.plateau, recipe.geology.glaciation)
    floor_width = FLOOR_WIDTH * (0.25 + 0.75 * plains) * (1 - narrowing)
    return Bedrock(spacing, ground, beds, hillslope, creep, floor_width)


@inlined
def _rise(
    beds: Array, suite: np.uint32, position: np.float32, run: np.float32, slope: np.float32, talus: np.float32
) -> np.float32:
    """How far the ground climbs over `run`, from a position in a pile of beds."""
    top, bed = position, np.int64(np.floor(position))
    while True:
        wanted, steepest = slope * beds[suite, bed & (PILE - 1), 0], talus * beds[suite, bed & (PILE - 1), 1]
        wanted /= np.sqrt(ONE + (wanted / steepest) * (wanted / steepest))  # a hard cap would plane it into facets
        bed += 1
        room = np.float32(bed) - top
        if not wanted * run > room > 0:
            return top - position + wanted * run
        run, top = run - room / wanted, np.float32(bed)


@borrowing
def _incise(
    heights: Array,
    flow: tuple[Array, Array],
    area: Array,
    slopes: Array,
    ground: Array,
    beds: Array,
    floors: Array,
    sizes: Array,
) -> None:
    """`ground` is [z, x, 6], and the others flat. `sizes` holds the spacing and the floors' width."""
    (receivers, order), spacing, width = flow, sizes[0], ground.shape[1]
    cells = ground.reshape(-1, 6)
    for index in range(order.size - 1, -1, -1):
        cell, soon = np.uint32(order[index]), np.int64(order[max(index - AHEAD, 0)])
        prefetch(cells, 6 * soon)
        prefetch(floors, 3 * soon)
        for values in (heights, area, slopes):
            prefetch(values, soon)
        prefetch(receivers, soon)
        receiver = np.uint32(receivers[cell])
        apart = abs(np.int64(receiver) - np.int64(cell))
        run = spacing if apart == 1 or apart == width else spacing * np.float32(1.41421356)
        slope, floor, root = slopes[cell], heights[receiver], np.sqrt(area[cell])
        suite, offset = np.uint32(cells[cell, SUITE]), cells[cell, OFFSET]
        resistance = beds[suite, np.int64(np.floor(heights[cell] + offset)) & (PILE - 1), 0]

        own = sizes[1] * root / (resistance * (ONE + slope / CONFINING))
        half_width, away, grade = floors[receiver, HALF_WIDTH], floors[receiver, AWAY] + run, floors[receiver, GRADE]
        if own + own + away >= half_width + half_width:
            half_width, away, grade = own, ZERO, FLOOR_SLOPE + slope + slope
        else:  # on a larger river's floor, or on the footslope beside it
            foot = min(max(away / half_width - np.float32(0.7), ZERO) * np.float32(1 / 1.3), ONE)
            slope = min(slope, grade + slope * foot * foot)
            root += (ONE - foot) * np.float32(6) * half_width
        floors[cell, HALF_WIDTH], floors[cell, AWAY], floors[cell, GRADE] = half_width, away, grade

        rise = _rise(beds, suite, floor + offset, run, slope, cells[cell, TALUS])
        rise = min(rise, max(cells[cell, PLATEAU] - floor, ZERO) + min(slope, RELICT) * run)
        left = (max(heights[cell] - floor, ZERO) - rise) / (ONE + cells[cell, RATE] * root / (run * resistance))
        heights[cell] = floor + rise + min(left, cells[cell, SLIDING] * resistance * run)


def incise(
    heights: Array, flow: Routing, area: Array, slopes: Array, rock: Bedrock, half_widths: Array | float = 0.0
) -> None:
    """In place, wear float32 [z, x] heights toward `slopes`.

    The other arrays are flat float32. `area` is in world cells, and `half_widths` are of the floors beside the outlets.
    """
    sizes, floors = np.array([rock.spacing, rock.floor_width], np.float32), np.empty((heights.size, 3), np.float32)

    def lay_floors() -> None:
        floors[:, HALF_WIDTH], floors[:, AWAY], floors[:, GRADE] = half_widths, 0, FLOOR_SLOPE

    def catchments() -> list[Array]:
        order, bounds = split_by_outlet(flow.receivers, flow.order, CATCHMENTS)
        return sorted(np.split(order, bounds[1:-1]), key=len, reverse=True)

    def wear(order: Array) -> None:
        _incise(heights.ravel(), (flow.receivers, order), area, slopes, rock.ground, rock.beds, floors, sizes)

    if len(row_bands(heights.shape)) > 1:
        spread(wear, together(catchments, lay_floors)[0])
    else:
        lay_floors()
        wear(flow.order)
