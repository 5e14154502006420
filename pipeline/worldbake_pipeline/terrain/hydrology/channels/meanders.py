"""Meanders that migrate, after Howard and Knutson (1984), within the room that each valley's floor leaves.

A bank moves toward the inside of its bend by the curvature there, and toward the outside by 2.5 times a mean of the
curvature upstream. So bends of about one wavelength grow, lean and travel downstream, and a neck that closes is cut
off. Points are x + iz, in world cells.
"""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.base.sharing import spread
from worldbake_pipeline.grids.randomness import fraction, scramble, subkey
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology.centrelines import SPACING, Centrelines
from worldbake_pipeline.terrain.hydrology.channels.stems import Stems
from worldbake_pipeline.terrain.hydrology.ground_samples import GroundSampler, heights_at
from worldbake_pipeline.terrain.landscape.global_grid import grain

# The wavelength that grows fastest, in cells, is WAVELENGTH + WAVELENGTH_PER_WIDTH · width.
WAVELENGTH, WAVELENGTH_PER_WIDTH = 14.0, 6.5
# With this many points to that wavelength, each point's curvature weighs MEMORY times as much at the next.
POINTS, MEMORY, UPSTREAM = 14, 0.55, 2.5
RATE = 0.8  # the share of its distance from its neighbours' chord that a point moves in a step; over 1 is unstable
# A line is resampled, disturbed and cut off once in each epoch. In the last few it only settles.
EPOCHS, SETTLING, STEPS = 50, 2, 4
# Bends start from slumps, which come and go, and from hard spots, which stay. Both are shares of the points' spacing.
SLUMPS, HARD_SPOTS = 0.09, 0.17
NECK = 1.7  # widths between two centrelines at which floods break through
BELT = 0.7  # wavelengths to each side
SAMPLES = 7  # of the ground on each side
STEEP = 0.07  # the slope at which a stream migrates half as fast
# The columns of a valley's table.
LEFT, RIGHT, SPEED, APART, NODES_APART, WIDTH, DEFLECTION = range(7)


class Cutoff(NamedTuple):
    loop: Array  # the points of the abandoned bend
    width: float  # cells


@kernel
def _resample(line: Array, homes: Array, spacings: Array) -> tuple[Array, Array]:
    """A Catmull-Rom spline through a line, at `spacings[home]` apart, and each new point's home. The ends stay."""
    last, phase = line.size - 1, np.zeros(line.size)
    for index in range(last):
        run = line[index + 1] - line[index]
        phase[index + 1] = phase[index] + np.sqrt(run.real**2 + run.imag**2) / spacings[homes[index]] + 1e-9
    count, index = max(int(phase[last] + 0.5), 1), 0
    points, new_homes = np.empty(count + 1, np.complex128), np.empty(count + 1, np.int64)
    for new in range(count):
        wanted = phase[last] * new / count
        while phase[index + 1] <= wanted:
            index += 1
        t, start, end = (wanted - phase[index]) / (phase[index + 1] - phase[index]), line[index], line[index + 1]
        entering = (start - line[index - 1] - (end - start)) * 0.5 if index else 0j
        leaving = (line[index + 2] - end - (end - start)) * 0.5 if index + 1 < last else 0j
        points[new] = start + (end - start + (entering * (1 - t) - leaving * t) * (1 - t)) * t
        new_homes[new] = homes[index] + int((homes[index + 1] - homes[index]) * t + 0.5)
    points[count], new_homes[count] = line[last], homes[last]
    return points, new_homes


@kernel
def _find_homes(line: Array, homes: Array, axis: Array) -> None:
    """Move each inner point's home along the valley's `axis`, for as long as that brings it nearer."""
    for index in range(1, line.size - 1):
        home, gap = homes[index], line[index] - axis[homes[index]]
        least = gap.real**2 + gap.imag**2
        for step in (1, -1):
            while 0 <= home + step < axis.size:
                gap = line[index] - axis[home + step]
                if gap.real**2 + gap.imag**2 >= least:
                    break
                home, least = home + step, gap.real**2 + gap.imag**2
        homes[index] = home


@kernel
def _move_banks(line: Array, homes: Array, axis: Array, normals: Array, valley: Array, key: int, epoch: int) -> None:
    """One step, in place. A point slows to a halt as it nears the side of its valley. Epoch −1 has no slumps."""
    remembered, previous, above = 0.0, 0.0, line[0]
    for index in range(1, line.size - 1):
        point, chord, home = line[index], line[index + 1] - above, homes[index]
        normal = chord * (1j / np.sqrt(chord.real**2 + chord.imag**2 + 1e-12))
        bend = (((above + line[index + 1]) * 0.5 - point) * normal.conjugate()).real
        felt = min(max(bend, -0.3 * valley[home, APART]), 0.3 * valley[home, APART])  # a tight bend is no faster
        remembered, previous, above = MEMORY * remembered + (1 - MEMORY) * 0.5 * (felt + previous), felt, point
        push = RATE * (bend - UPSTREAM * remembered) + valley[home, DEFLECTION]
        if epoch >= 0:
            push += SLUMPS * valley[home, APART] * (2 * fraction(scramble(key, axis.size - home, epoch), 0) - 1)
        move = normal * (push * valley[home, SPEED])
        aside = ((point - axis[home]) * normals[home].conjugate()).real
        outward = (move * normals[home].conjugate()).real
        share = abs(aside) / (valley[home, RIGHT if aside > 0 else LEFT] + 0.05)
        if outward * aside > 0:
            move -= normals[home] * (outward * min(share * share * share, 1.0))
        if share > 1:  # the bend has travelled to where the valley is narrower
            move -= normals[home] * (0.2 * aside * (1 - 1 / share))
        line[index] = point + move


@kernel
def _find_neck(line: Array, homes: Array, valley: Array, neck: float) -> tuple[int, int]:
    """The first two points between which the river breaks through, or zeros."""
    for upper in range(1, line.size):
        apart, lower = valley[homes[upper], APART], upper + POINTS // 2 + 2
        reach = neck * valley[homes[upper], WIDTH] + apart
        while lower < min(line.size - 1, upper + 5 * POINTS):
            gap = line[lower] - line[upper]
            distance = np.sqrt(gap.real**2 + gap.imag**2)
            if distance < min(reach, 0.3 * apart * (lower - upper)):
                return upper, lower
            lower += max(int((distance - reach) / apart), 1)
    return 0, 0


@kernel
def _migrate(
    line: Array, homes: Array, axis: Array, normals: Array, valley: Array, neck: float, key: int, epoch: int, last: int
) -> tuple[Array, Array, int, int, int]:
    """Run from `epoch` until the `last`, or until a neck closes. Returns the line, its homes, the epoch and neck."""
    spacings = valley[:, APART].copy()
    while epoch < last:
        line, homes = _resample(line, homes, spacings)
        _find_homes(line, homes, axis)
        is_settling = epoch >= last - SETTLING
        for step in range(STEPS):
            _move_banks(line, homes, axis, normals, valley, key, -1 if step or is_settling else epoch)
        epoch += 1
        upper, lower = _find_neck(line, homes, valley, neck)
        if upper and not is_settling:
            return line, homes, epoch, upper, lower
    return line, homes, epoch, 0, 0


def _valleys(
    recipe: SizedRecipe, stems: Stems, width: Array, ground: GroundSampler, limit: Array
) -> tuple[Array, Array]:
    """The normals of the valleys' axes, and their table: float64 [nodes, 7]."""
    points, unit, (across, down) = stems.points, grain(recipe), recipe.size
    wavelength = WAVELENGTH + WAVELENGTH_PER_WIDTH * width

    def heights(places: Array) -> Array:
        return heights_at(ground, places, recipe.size) / np.float32(unit)

    normals, floor, bluff = stems.normals(0.2 * wavelength), heights(points), np.minimum(1.0 + 0.3 * width, 7)
    to_edge = np.minimum(
        np.minimum(points.real, across - 1 - points.real), np.minimum(points.imag, down - 1 - points.imag)
    )
    limit = np.minimum(limit, np.maximum(to_edge - width, 0))

    def room_beside(name: str) -> Array:
        side = -normals if name == "left" else normals
        # Old channels, plugged with clay, hem the belt in unevenly.
        belt = BELT * recipe.rivers.meander * wavelength * (0.2 + 0.8 * smoothstep(2.5, 7.5, width))
        belt *= 1 + 0.7 * stems.noise(subkey(recipe.seed, f"{name} belt"), 2.2 * wavelength)
        room, is_open, before = np.zeros(width.size), np.ones(width.size), 0.0
        for share in (np.arange(1, SAMPLES + 1) / SAMPLES) ** 1.6:
            rise = heights(points + side * (share * belt)) - floor
            is_open = np.minimum(is_open, np.minimum(2 - 2 * rise / bluff, 2.2 + 2 * rise).clip(0, 1))
            room, before = room + is_open * (share - before) * belt, share
        room = np.minimum(room, limit)
        return np.minimum(stems.mean(room, 0.15 * wavelength), 1.3 * room + 0.02 * wavelength) * (limit > 0)

    rooms = spread(room_beside, ("left", "right"))
    # Some reaches have firm banks and stay nearly straight, while others loop.
    firmness = stems.noise(subkey(recipe.seed, "banks"), 5 * wavelength)
    speed = (0.8 + 0.45 * firmness).clip(0, 1) / (
        1 + np.square(stems.slope(floor, 0.5 * wavelength).clip(0, 9) / STEEP)
    )
    speed *= 0.3 + 0.7 * smoothstep(0.05, 0.45, (rooms[0] + rooms[1]) / wavelength)
    speed *= 0.35 + 0.65 * smoothstep(2, 6, width)  # roots hold a brook's banks
    apart, spots = wavelength / POINTS, HARD_SPOTS * stems.noise(subkey(recipe.seed, "hard spots"), 0.9 * wavelength)
    return normals, np.column_stack([*rooms, speed, apart, np.clip(width / 3.5, SPACING, 16), width, spots * apart])


def _meet(axis: Array, river: Array, width: float) -> tuple[int, Array, int]:
    """Lead a tributary's `axis`, which ends at its old junction, to where the `river` of this width now runs.

    Returns how many of its points to keep, the points that follow them, and the index of the river's point among those.
    """
    reach = 2 * BELT * (WAVELENGTH + WAVELENGTH_PER_WIDTH * width)
    away = np.abs(river - axis[-1])
    near, first = np.flatnonzero(away <= away.min() + reach), max(axis.size - int(reach), 0)
    gaps = np.abs(axis[first:-1, None] - river[near])
    touching = np.flatnonzero(gaps.min(axis=1) < 0.5 * width + 2)
    row = int(touching[0]) if touching.size else len(gaps) - 1
    target, count = int(near[gaps[row].argmin()]), int(gaps[row].min() / SPACING) + 1
    start = axis[first + row]
    return first + row + 1, start + (river[target] - start) * np.arange(1, count + 1) / count, target


def _meander_stem(
    recipe: SizedRecipe, axis: Array, normals: Array, valley: Array, key: int, cutoffs: list[Cutoff]
) -> tuple[Array, Array]:
    """The stem's new nodes, and the index in `axis` of each one's home. Adds to `cutoffs`."""
    along = np.append(0, np.cumsum(np.abs(np.diff(axis))))
    valley[:, :SPEED] = np.minimum(valley[:, :SPEED], np.minimum(0.25 * along, 0.7 * (along[-1] - along))[:, None])
    line, homes, epoch = axis, np.arange(axis.size), 0
    age = np.interp(valley[:, WIDTH].max(), (2.5, 5), (0.4, 1))  # a brook soon fills its narrow belt
    last, neck = (
        round(EPOCHS * age * min(recipe.rivers.meander, 1.5)),
        NECK * (0.75 + 0.25 * max(recipe.rivers.oxbows, 1)),
    )
    while epoch < last:
        line, homes, epoch, upper, lower = _migrate(line, homes, axis, normals, valley, neck, key, epoch, last)
        if upper:
            cutoffs.append(Cutoff(line[upper : lower + 1], valley[homes[upper], WIDTH]))
            chute = np.linspace(line[upper], line[lower], 4)
            line = np.concatenate([line[:upper], chute, line[lower + 1 :]])
            homes = np.concatenate(
                [homes[:upper], np.linspace(homes[upper], homes[lower], 4).astype(int), homes[lower + 1 :]]
            )
    line, homes = _resample(line, homes, valley[:, NODES_APART].copy())
    return line, np.maximum.accumulate(homes)


class _MigratedStem(NamedTuple):
    """A stem after it has migrated. The arrays are [nodes]."""

    line: Array
    inflow: Array
    cells: Array
    target: int  # the node that it joins, among those of its river
    cutoffs: list[Cutoff]


def migrate(
    recipe: SizedRecipe, lines: Centrelines, width: Array, ground: GroundSampler, limit: Array
) -> tuple[Centrelines, list[Cutoff]]:
    """The rivers after their bends have migrated, and the bends that were cut off. Sources and mouths stay.

    `width` and `limit` are [nodes], in world cells: no river moves further aside than the `limit` there.
    """
    if not (recipe.rivers.meander and lines.x.size):
        return lines, []
    stems = Stems(lines.x + 1j * lines.z, lines.receivers, lines.drained())
    normals, valleys = _valleys(recipe, stems, width, ground, limit)
    key, made = subkey(recipe.seed, "meanders"), dict[int, _MigratedStem]()  # by each stem's last node

    def wander(nodes: Array) -> None:
        junction, axis, origins, target = lines.receivers[nodes[-1]], stems.points[nodes], nodes, 0
        if joins := junction != nodes[-1]:
            river = made[stems.last[junction]].line
            kept, link, target = _meet(np.append(axis, stems.points[junction]), river, width[junction])
            axis, origins = np.append(axis[:kept], link), np.append(nodes[:kept], np.full(link.size, nodes[kept - 1]))
        line, homes, cutoffs = axis, np.zeros(1, np.int64), list[Cutoff]()
        if axis.size > 1:
            across = normals[origins]
            if joins:
                across[kept:] = 1j * np.exp(1j * np.angle(axis[-1] - axis[kept - 1]))
            line, homes = _meander_stem(recipe, axis, across, valleys[origins], key ^ stems.names[nodes[0]], cutoffs)
        size = line.size - joins
        inflow = np.bincount(
            homes[:size].searchsorted(np.arange(nodes.size)).clip(0, size - 1), lines.inflow[nodes], size
        )
        made[nodes[-1]] = _MigratedStem(line[:size], inflow, lines.cells[origins[homes[:size]]], target, cutoffs)

    for generation in stems.generations():
        spread(wander, generation)
    firsts, count, parts, cutoffs = dict[int, int](), 0, [], list[Cutoff]()
    for nodes in stems:
        course, junction = made[nodes[-1]], lines.receivers[nodes[-1]]
        firsts[nodes[-1]], count = count, count + course.line.size
        receivers = np.arange(count - course.line.size + 1, count + 1, dtype=np.int32)
        receivers[-1] = count - 1 if junction == nodes[-1] else firsts[stems.last[junction]] + course.target
        parts.append((course.line, receivers, course.inflow, course.cells))
        cutoffs += course.cutoffs
    points, receivers, inflow, cells = map(np.concatenate, zip(*parts, strict=True))
    return Centrelines(points.real.copy(), points.imag.copy(), receivers, inflow, cells), cutoffs
