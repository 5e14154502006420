import numpy as np
import pytest

from worldbake import InputError, WeatherMap

ROCK, SOIL, SAND, MUD, WET_ROCK, WET_SAND = range(6)


def rough(seed, shape=(23, 31)):
    random = np.random.default_rng(seed)
    return {"heights": random.random(shape), "soil": 2 * random.random(shape), "saturation": 3 * random.random(shape)}


def plain_step(heights, water, soil, amount):
    water = np.maximum(water + amount, 0)
    excess = np.maximum(water - (0.12 + 0.9 * soil), 0)
    level, new_water, new_soil = heights + 0.1 * excess, water.copy(), soil.copy()
    for z, x in np.ndindex(heights.shape):
        sides = [(z, x - 1), (z, x + 1), (z - 1, x), (z + 1, x)]
        lowest = min(
            (cell for cell in sides if 0 <= cell[0] < len(level) and 0 <= cell[1] < len(level[0])),
            key=level.__getitem__,
        )
        moved = min(excess[z, x], max(level[z, x] - level[lowest], 0) / 2 / 0.1)
        for values, amount in ((new_water, moved), (new_soil, min(soil[z, x], 0.015 * moved))):
            values[z, x] -= amount
            values[lowest] += amount
    return new_water, new_soil


@pytest.mark.parametrize("shape", [(23, 31), (1, 9), (9, 1), (2, 2)])
def test_the_saturation_model_agrees_with_a_plain_twin(shape):
    given = rough(1, shape)
    ground = WeatherMap(**given)
    water, soil = ground.water.astype(float), ground.soil.astype(float)
    for amount in (0.3, 0.3, -0.2):
        water, soil = plain_step(given["heights"], water, soil, amount)
    ground.rain(2, 0.3)
    ground.sun(1, 0.2)
    assert ground.water == pytest.approx(water, abs=1e-4)
    assert ground.soil == pytest.approx(soil, abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_water_and_soil_are_conserved(seed):
    ground = WeatherMap(**rough(seed))
    water, soil = ground.water.sum(dtype=float), ground.soil.copy()
    ground.rain(40, 0.1)
    assert ground.water.sum(dtype=float) == pytest.approx(water + 40 * 0.1 * soil.size, rel=1e-5)
    assert ground.soil.sum(dtype=float) == pytest.approx(soil.sum(dtype=float), rel=1e-5)
    assert np.abs(ground.soil - soil).max() > 0.05
    assert min(ground.soil.min(), ground.water.min()) >= 0


def test_a_basin_floods_in_rain_and_recovers_in_sun():
    z, x = np.mgrid[-15:16, -15:16]
    ground, middle = WeatherMap(0.05 * np.hypot(x, z), soil=0.6, trees=0.8), (15, 15)
    ground.rain(30)
    assert ground.standing_water[middle] > 0.3 > 3 * ground.standing_water[0, 0]
    assert ground.ground_type[middle] == MUD
    assert ground.grass[middle] < 0.05 and ground.trees[middle] < 0.4
    ground.sun(200)
    assert not ground.standing_water.any()
    assert ground.ground_type[middle] == SOIL
    assert ground.grass[middle] > 0.95 and ground.trees[middle] > 0.75


def test_running_water_wears_sand_to_soil_and_soil_to_rock():
    ground, seen = WeatherMap(np.arange(40.0)[None, :], soil=1.6), []
    assert (ground.ground_type == SAND).all()
    for _ in range(300):
        ground.rain(1, 1.0)
        seen.append(ground.ground_type[0, 38])
    assert list(dict.fromkeys(seen)) == [WET_SAND, MUD, WET_ROCK]


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ({"heights": [1, 2]}, "heights"),
        ({"heights": [[np.nan]]}, "heights"),
        ({"soil": -1}, "soil"),
        ({"grass": [1, 2]}, "grass"),
    ],
)
def test_bad_arguments_are_named(given, name):
    with pytest.raises(InputError, match=name):
        WeatherMap(**{"heights": np.zeros((3, 3))} | given)
