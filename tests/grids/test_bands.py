"""What idle cores compute in bands is what one core computes whole."""

from contextlib import closing

import numpy as np
import pytest
import scipy

from worldbake_pipeline.base.sharing import Crew
from worldbake_pipeline.grids.bands import row_bands
from worldbake_pipeline.grids.flow_routing import route, split_by_outlet
from worldbake_pipeline.grids.focal import focal_any, focal_max, focal_min, square_max
from worldbake_pipeline.grids.noise import fractal, warped
from worldbake_pipeline.grids.resample import blur, smoothstep, upsample
from worldbake_pipeline.grids.window import Window

WINDOW = Window(-70, 33, 611, 703)


def test_maps_do_not_depend_on_the_idle_cores():
    def maps():
        field = fractal(1, WINDOW, 40, 5)
        return len(row_bands(field.shape)), [
            *(field, blur(field, 9), smoothstep(0.4, -0.2, field), warped(1, "warp", field, 30, 8)),
            *(upsample(field, 4, WINDOW), focal_min(field, 5), *route(field, field < -0.9, 0.5, 7, (3, 5, 900))),
        ]

    with closing(Crew(5)) as crew:
        (one, whole), (several, banded) = maps(), crew.submit(maps).result()
    assert (one, several) == (1, 3)
    assert [part.tobytes() for part in banded] == [part.tobytes() for part in whole]


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (31, 17)])
@pytest.mark.parametrize("radius", [0, 1, 2, 3, 16])
def test_focal_filters_are_scipys(shape, radius):
    values, side = np.random.default_rng(radius).integers(-99, 99, shape).astype(np.int16), 2 * radius + 1
    assert np.array_equal(focal_min(values, radius), scipy.ndimage.minimum_filter(values, side, mode="nearest"))
    assert np.array_equal(focal_max(values, radius), scipy.ndimage.maximum_filter(values, side, mode="nearest"))
    assert np.array_equal(square_max(values, side + 1), scipy.ndimage.maximum_filter(values, side + 1))
    assert np.array_equal(focal_any(values > 90, radius), focal_max(values, radius) > 90)


def test_no_water_passes_between_the_parts_of_an_order():
    field = fractal(2, Window(0, 0, 90, 70), 20, 3)
    receivers, order, _ = route(field, field < -0.8)
    split, bounds = split_by_outlet(receivers, order, 7)
    assert np.count_nonzero(np.diff(bounds)) > 1 and sorted(split) == sorted(order)
    for part in np.split(split, bounds[1:-1]):
        assert np.array_equal(part, order[np.isin(order, part)])
        assert (np.isin(below := receivers[part], part) | (receivers[below] == below)).all()
