"""Computing maps in bands of rows, one for each idle core. With none idle, there is one band and nothing is copied."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.sharing import idle_cores, spread

MIN_CELLS = 1 << 17  # in a band. A smaller one takes longer to hand over than to compute.
ROWS_PER_REACH = 4  # the least, so that at most a third of a band's work is on its halo


def row_bands(shape: Sequence[int], reach: int = 0) -> list[slice]:
    depth, width = shape[:2]
    count = max(min(1 + idle_cores(), depth * width // MIN_CELLS, depth // max(ROWS_PER_REACH * reach, 1)), 1)
    return [slice(*ends) for ends in itertools.pairwise(depth * number // count for number in range(count + 1))]


def maps_in_bands(compute: Callable[[slice], Sequence[Array]], shape: Sequence[int], reach: int = 0) -> Sequence[Array]:
    """`compute` gives some rows of maps of this shape, exact but for `reach` rows at each end that is not theirs."""
    if len(bands := row_bands(shape, reach)) == 1:
        return compute(bands[0])
    maps = dict[int, Array]()

    def fill(rows: slice) -> None:
        top = max(rows.start - reach, 0)
        for number, part in enumerate(compute(slice(top, min(rows.stop + reach, shape[0])))):
            whole = maps.setdefault(number, np.empty((shape[0], *part.shape[1:]), part.dtype))
            whole[rows] = part[rows.start - top : rows.stop - top]

    spread(fill, bands)
    return [maps[number] for number in range(len(maps))]


def in_bands(compute: Callable[[slice], Array], shape: Sequence[int], reach: int = 0) -> Array:
    """`maps_in_bands` for one map."""
    return maps_in_bands(lambda rows: [compute(rows)], shape, reach)[0]
