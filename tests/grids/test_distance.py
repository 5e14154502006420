import numpy as np
import pytest
import scipy

from worldbake_pipeline.grids.distance import nearest_true


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (37, 53), (130, 64)])
@pytest.mark.parametrize("share", [0, 0.004, 0.1, 0.9])
def test_the_distance_transform_agrees_with_scipy_even_on_ties(shape, share):
    random = np.random.default_rng(7)
    mask = random.random(shape) < share
    mask.flat[random.integers(mask.size)] = True
    cells, places = scipy.ndimage.distance_transform_edt(~mask, return_indices=True)
    ours, nearest = nearest_true(mask)
    assert np.array_equal(ours, cells) and np.array_equal(nearest, np.ravel_multi_index(places, shape))


def test_with_no_true_cell_all_are_further_than_any_could_be():
    cells, nearest = nearest_true(np.zeros((3, 4), np.bool_))
    assert (cells > 5).all() and not nearest.any()
