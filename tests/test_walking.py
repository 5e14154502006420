"""The walker that proves roads and doors is itself stopped by what stops a player."""

import numpy as np
import pytest

from tests.walking import BARRIER, FULL, OPEN, SLAB, STAIR, WATER, Walker

SHAPES = {" ": OPEN, "~": WATER, "_": SLAB, "/": STAIR, "#": FULL, "|": BARRIER}


@pytest.mark.parametrize(
    ("rows", "step", "passes"),
    [
        ((" _#", "###"), 0.5, True),
        (("  /", " /#", "###"), 0.5, True),
        (("  #", "###"), 0.5, False),
        (("  #", "###"), 1, True),
        (("#  ", "#  ", "###"), 1, False),
        ((" | ", "###"), 1, False),
        ((" # ", "   ", "###"), 1, False),
        ((" # ", "   ", "   ", "###"), 0.5, True),
        (("#  ", "   ", " _#", "###"), 0.5, False),
        (("#~#", "###"), 1, True),
        (("#~#", "#~#", "###"), 2, False),
    ],
)
def test_it_passes_only_where_a_player_could(rows, step, passes):
    shapes = np.array([[[SHAPES[voxel] for voxel in row]] for row in rows[::-1]], np.uint8)
    feet = int(np.argmax(np.append(shapes[:, 0, 0], OPEN) == OPEN))
    assert (Walker(step).add(shapes, (5, 9, 7)).reached((5, 9 + feet, 7)).distance(7, 7) == 0) == passes
