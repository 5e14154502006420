import numpy as np

from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.surface.beaches import beach_field

GRID, PITCH, SHORE = Window(0, 0, 900, 80), 4, 40


def widths(river_apart):
    """In cells, along a straight and low shore."""
    south, east = np.indices(GRID.shape)
    to_sea = (PITCH * (south - SHORE + 1)).clip(0).astype(np.float32)
    to_fresh = PITCH * np.abs((east + 50) % river_apart - 50)
    ground, recipe = np.ones(GRID.shape, np.float32), load_recipe("island")
    return (
        PITCH * 2 * beach_field(recipe, GRID, south < SHORE, to_sea, to_fresh, ground, PITCH, 1.0)[SHORE:].sum(axis=0)
    )


def test_beaches_vary_even_on_a_straight_shore_and_are_wider_at_rivers():
    dry, fed = widths(10_000)[100:], widths(100)[100:]
    assert np.percentile(dry, 90) > 3 * np.percentile(dry, 10)
    assert fed[::100].sum() > 1.3 * dry[::100].sum()
