"""The columns that give a generated river its cross-sections, and the values of the column `form`."""

from collections.abc import Mapping

import numpy as np

from worldbake_pipeline.base.jit import Array

RUN, POOL, RIFFLE, RAPIDS, FALL, PLUNGE, BRAID = range(7)
BANK_SLOPE = 0.3  # the steepest that a plain channel's bank is cut
# Each column, and its value for a plain channel, which is all that a table without them has.
PLAIN: dict[str, np.uint8 | np.float32] = {
    "form": np.uint8(RUN),
    "bend": np.float32(0),  # from −1 to 1, and positive where the river turns from east toward south
    "bank": np.float32(BANK_SLOPE),  # the slope of the bank outside the bend
    "shelf": np.float32(BANK_SLOPE),  # and inside it, behind the bar
    "bar": np.float32(0),  # metres of bare sand or gravel inside the bend, or on both sides where `bend` is 0
    "valley": np.float32(0),  # metres past the bar within which the ground is cut; 0 marks a plain channel
}


def form_columns(rivers: Mapping[str, Array], nodes: Array | slice = slice(None)) -> dict[str, Array]:
    """Those columns at some nodes of any table of rivers."""
    shape = rivers["x"][nodes].shape
    return {name: rivers[name][nodes] if name in rivers else np.full(shape, plain) for name, plain in PLAIN.items()}
