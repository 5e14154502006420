"""The violations that a check has found, in constant space however broken the world is."""

from dataclasses import dataclass, field

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window


@dataclass
class Violations:
    """For each kind of violation, its first location and its count."""

    by_message: dict[str, tuple[str, int]] = field(default_factory=dict)

    def add(self, message: str, place: str = "", count: int = 1) -> None:
        first, before = self.by_message.get(message, (place, 0))
        self.by_message[message] = first, before + count

    def add_where(self, message: str, wrong: Array, window: Window) -> None:
        """`wrong` is a [z, x] or [y, z, x] mask over `window`."""
        if count := int(np.count_nonzero(wrong)):
            *y, z, x = np.unravel_index(np.argmax(wrong), wrong.shape)
            self.add(message, f"x={window.x + x}, {f'y={y[0]}, ' if y else ''}z={window.z + z}", count)

    def merge(self, other: "Violations") -> None:
        for message, (place, count) in other.by_message.items():
            self.add(message, place, count)

    def lines(self) -> list[str]:
        return [
            f"{message}: at {place}" + (f", and {count - 1:,} more" if count > 1 else "") if place else message
            for message, (place, count) in self.by_message.items()
        ]
