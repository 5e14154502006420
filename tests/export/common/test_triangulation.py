import numpy as np
import pytest

from tests.export.reading import areas, draped
from worldbake_pipeline.export.common.meshes.triangulation import FREE, PINNED, triangulate


def corners_of(heights, faces):
    z, x = np.divmod(faces, heights.shape[1])
    return np.stack([x, heights[z, x], z], axis=-1).astype(np.float64)


@pytest.mark.parametrize("shape", [(2, 2), (2, 31), (17, 2), (3, 3), (40, 23), (64, 65)])
def test_each_level_covers_the_grid_once_and_is_within_its_error(shape):
    random, errors = np.random.default_rng(shape), (4, 1, 0.001)
    for heights in (random.normal(size=shape).cumsum(axis=0).cumsum(axis=1), random.integers(3, size=shape) * 3.0):
        for error, faces in zip(errors, triangulate(heights, errors), strict=True):
            corners = corners_of(heights, faces)
            assert areas(corners).min() > 0 and areas(corners).sum() == (shape[0] - 1) * (shape[1] - 1)
            assert np.abs(draped(corners, shape) - heights).max() <= error + 1e-9


def test_a_plane_is_two_faces_and_a_pinned_sample_is_always_a_vertex():
    heights, roles = np.add.outer(np.arange(50) * 3.0, np.arange(70) * -2.0), np.full((50, 70), FREE)
    assert len(*triangulate(heights, [0.01])) == 2
    roles[0, 9] = roles[20, 30] = PINNED
    assert {9, 20 * 70 + 30} < set(next(triangulate(heights, [0.01], roles)).reshape(-1).tolist())
