"""Keeping a river's line off the walls of its surveyed valley. Every cell that the line wets is cut down to it."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.terrain.hydrology.centrelines import Centrelines
from worldbake_pipeline.terrain.hydrology.stream_burning import MIN_RADIUS
from worldbake_pipeline.terrain.landscape.dem.survey_limits import survey_error
from worldbake_pipeline.terrain.landscape.global_grid import Landscape

SHIFTS = (0.0, -0.25, 0.25, -0.5, 0.5)  # cells to the side
ROUNDS = 2


def _highest_wetted(heights: Array, start: Array, end: Array) -> Array:
    """About the highest ground that a narrow channel wets between two points, which are x + iz."""
    highest, (depth, width) = np.full(start.size, -np.inf, np.float32), heights.shape
    for point in (start, (start + end) / 2):
        for corner in (0, 1, 1j, 1 + 1j):
            cell = np.floor(point.real) + 1j * np.floor(point.imag) + corner
            ground = heights[cell.imag.astype(int).clip(0, depth - 1), cell.real.astype(int).clip(0, width - 1)]
            np.maximum(highest, ground, out=highest, where=np.abs(cell - point) <= MIN_RADIUS + 0.05)
    return highest


def slide_off_walls(lines: Centrelines, landscape: Landscape) -> None:
    """In place, move nodes sideways where that spares a wall. The grid's cells must be the world's."""
    receivers, donors, points = lines.receivers, lines.donors(), lines.x + 1j * lines.z
    along = points[receivers] - points[donors]
    sideways = 1j * along / (np.abs(along) + 1e-9) * (receivers != np.arange(points.size))
    for _ in range(ROUNDS):
        costs = [
            sum(
                _highest_wetted(landscape.heights, points + shift * sideways, points[end])
                for end in (receivers, donors)
            )
            + abs(shift) * survey_error(landscape)
            for shift in SHIFTS
        ]
        points = points + np.array(SHIFTS)[np.array(costs).argmin(axis=0)] * sideways
    lines.x, lines.z = points.real.copy(), points.imag.copy()
