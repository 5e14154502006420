import numpy as np
import pytest

from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.preview import render
from worldbake_pipeline.store.format.layers import LAYERS


def test_relief_shows_water_where_it_is_and_light_from_the_north_west(island):
    picture, kind, normal = render(island).astype(int), island.read("water_kind"), island.read("normal").astype(int)
    assert ((picture[..., 2] > picture[..., 0] + 30) == (kind > 0)).mean() > 0.98
    facing = normal[..., 0] + normal[..., 2] - 255
    assert picture[(kind == 0) & (facing < -40)].mean() > 1.4 * picture[(kind == 0) & (facing > 40)].mean()


@pytest.mark.parametrize("layer", ["relief", *LAYERS])
def test_a_window_of_any_layer_is_that_part_of_the_whole_picture(island, layer):
    window, whole = Window(201, 173, 310, 150), render(island, layer)
    assert (whole != whole[0, 0]).any() == (layer != "drawn")  # nothing is drawn on this island
    assert np.array_equal(render(island, layer, window), whole[window.within(Window(0, 0, 701, 467))])
    assert render(island, layer, longest=200).shape == (117, 176, 3)
