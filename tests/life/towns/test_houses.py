"""Every building, in every style, is closed, lit and furnished, and one can walk to all that is in it."""

import os
from random import Random

import numpy as np
import pytest
import scipy

from tests.life.towns.made_up import BIOMES, looked_up
from tests.walking import FULL, Walker, _shape_of
from worldbake_pipeline.life.towns.houses import build_house, design_building
from worldbake_pipeline.life.towns.materials import choose_materials, choose_style
from worldbake_pipeline.life.towns.roofs import STOREY
from worldbake_pipeline.recipe.towns import wild

TOWNS, SEEDS = wild(), range(3 * int(os.environ.get("WORLDBAKE_TEST_SEEDS", 1)))
SIDES = scipy.ndimage.generate_binary_structure(3, 1)
LEAST_LIGHT = 5  # of 14, with every torch at Luanti's 12


def built(name, style, seed):
    random = Random(f"{name} {style} {seed}")
    design = design_building(TOWNS.buildings[name], TOWNS.styles[style], TOWNS, random)
    return design, build_house(
        design, TOWNS.styles[style], TOWNS, choose_materials(TOWNS.styles[style], random), random
    )


@pytest.fixture(scope="module", params=TOWNS.buildings)
def houses(request):
    return [built(request.param, style, seed) for style in TOWNS.styles for seed in SEEDS]


def standing_room(design, house):
    """Bool [y, z, x]: the open voxels just over each floor."""
    room = np.zeros(house.cells.shape, bool)
    for volume in design.volumes:
        xs, zs = volume.box(1)
        room[1 : volume.eaves : STOREY, zs, xs] = True
    return room & house.where("air", "carpet")


def test_rooms_are_closed_to_the_weather(houses):
    for design, house in houses:
        outdoors = np.pad(house.where(""), 1, constant_values=True)
        is_open = np.pad(house.where("air", "carpet", "torch"), 1) | outdoors
        reached = scipy.ndimage.binary_propagation(outdoors, SIDES, is_open)[1:-1, 1:-1, 1:-1]
        assert not (reached & standing_room(design, house)).any(), design


def test_every_floor_is_lit(houses):
    for design, house in houses:
        lit, clear = house.where("torch", "lantern"), house.where("air", "carpet", "ladder", "bed", "fence")
        lit = scipy.ndimage.binary_dilation(lit, SIDES, 12 - LEAST_LIGHT, clear)
        assert lit[standing_room(design, house)].all(), design


def test_beds_and_chests_can_be_walked_to(houses):
    for design, house in houses:
        shapes, marks = looked_up(house, _shape_of), house.markers
        shapes[0][shapes[0] == 0] = FULL
        door, ladders = next(one for one in marks if one.kind == "door"), np.argwhere(house.where("ladder"))
        landings = [(x, y + 1, z) for y, z, x in ladders if y % STOREY == 0]
        for x, y, z in landings:  # one steps off a ladder as off a floor
            shapes[y - 1, z, x] = FULL
        walker = Walker().add(shapes)
        reached = [walker.reached(start) for start in [(door.x, door.y, door.z + 1), *landings]]
        places = np.hstack([(one.x, one.y, one.z) for one in reached])
        assert reached[0].has(door.x, 1, door.z - 1) and all(reached[0].has(x, y, z) for y, z, x in ladders[:1]), design
        for kind, x, y, z, _ in marks:
            apart = np.abs(places[0] - x) + np.abs(places[2] - z) + 99 * (places[1] != y)
            assert apart.min() <= {"bed": 2, "loot": 1}.get(kind, 0), (design, kind)


def test_homes_have_a_bed_for_each_villager_and_all_have_a_chest(houses):
    for design, house in houses:
        kinds, beds = [one.kind for one in house.markers], int(house.where("bed").sum())
        assert beds == 2 * kinds.count("bed") >= 2 * kinds.count("villager") and "loot" in kinds, design
        assert bool(design.kind.villager) == ("villager" in kinds), design


def test_no_two_houses_are_alike():
    houses = [built("house", "timber", seed)[1] for seed in range(40)]
    assert len({(one.cells.tobytes(), *one.palette) for one in houses}) == 40 and len({one.size for one in houses}) > 20


@pytest.mark.parametrize(
    ("biome", "in_mountains", "style"),
    [
        ("forest", False, "timber"),
        ("forest", True, "alpine"),
        ("taiga", False, "boreal"),
        ("desert", True, "adobe"),
        ("savanna", False, "tiled"),
        ("palm_beach", False, "stilts"),
    ],
)
def test_the_style_suits_the_biome(biome, in_mountains, style):
    assert choose_style(TOWNS.styles, BIOMES, biome, in_mountains) == style
