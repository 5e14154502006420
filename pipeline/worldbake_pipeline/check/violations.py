"""What a check has found, kept small however broken the world is."""

from dataclasses import dataclass, field

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window


@dataclass
class Violations:
    """For each broken promise, where it first failed and how often."""

    problems: dict[str, tuple[str, int]] = field(default_factory=dict)

    def add(self, problem: str, place: str = "", count: int = 1) -> None:
        first, before = self.problems.get(problem, (place, 0))
        self.problems[problem] = first, before + count

    def add_where(self, problem: str, wrong: Array, window: Window) -> None:
        """`wrong` is a [z, x] or [y, z, x] mask over `window`."""
        if count := int(np.count_nonzero(wrong)):
            *y, z, x = np.unravel_index(np.argmax(wrong), wrong.shape)
            self.add(problem, f"x={window.x + x}, {f'y={y[0]}, ' if y else ''}z={window.z + z}", count)

    def add_points(self, problem: str, x: Array, z: Array) -> None:
        """`x` and `z` are the cells where the promise is broken, and may be empty."""
        if x.size:
            self.add(problem, f"x={x[0]:.0f}, z={z[0]:.0f}", x.size)

    def merge(self, other: "Violations") -> None:
        for problem, (place, count) in other.problems.items():
            self.add(problem, place, count)

    def lines(self) -> list[str]:
        return [
            f"{problem}: at {place}" + (f", and {count - 1:,} more" if count > 1 else "") if place else problem
            for problem, (place, count) in self.problems.items()
        ]
