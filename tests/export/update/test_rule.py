"""The merge rule on small made-up land, with Minetest Game's names."""

import numpy as np
import pytest

from worldbake_pipeline.export.update.palette import GROUND, PLANT, SOURCE, UNKNOWN, Drift, StatePalette
from worldbake_pipeline.export.update.rule import MARGIN, REACH, merge

MAPPED = {"default:stone": GROUND, "default:gravel": GROUND, "default:papyrus": PLANT}
DRIFT = Drift("luanti", MAPPED, aliases={"old:rock": "default:stone"})
PALETTE = StatePalette(lambda state: (DRIFT.traits(state), DRIFT.name(state)), "air", "default:stone")
NAMES = "stone dirt dirt_with_grass water_source water_flowing tree leaves grass_2 wood stone_with_coal gravel papyrus"
STONE, DIRT, GRASS, WATER, FLOWING, LOG, LEAF, TUFT, PLANKS, COAL, GRAVEL, REEDS = PALETTE.ids(
    f"default:{name}" for name in NAMES.split()
)
AIR, WALL, TALL = PALETTE.air, PALETTE.id("worldbake:edge"), 64


def land(heights, sea=0, side=64):
    under = np.broadcast_to(heights, (side, side)) - np.arange(TALL)[:, None, None]
    wet = np.arange(TALL)[:, None, None] <= sea
    return np.select([under > 3, under > 0, under == 0, wet], [STONE, DIRT, GRASS, WATER], AIR).astype(np.uint16)


def plant_tree(box, y, z, x):
    crown = box[y + 4 : y + 7, z - 2 : z + 3, x - 2 : x + 3]
    crown[crown == AIR] = LEAF
    box[y : y + 5, z, x] = LOG


def ground(box):
    return TALL - 1 - (PALETTE.kinds[box[::-1]] >= GROUND).argmax(axis=0)


def spills(box):
    """Whether any source has air beside it or under it."""
    wet, dry = PALETTE.kinds[box] == SOURCE, box == AIR
    sides = (np.roll(dry, step, axis) for axis, step in ((0, 1), (1, 1), (1, -1), (2, 1), (2, -1)))
    return any((wet & side)[1:, 1:-1, 1:-1].any() for side in sides)


def hills(random, side):
    z, x = np.indices((side, side))
    waves = sum(np.sin(x * a + z * b + c) for a, b, c in random.uniform([-0.15, -0.15, 0], [0.15, 0.15, 6], (3, 3)))
    heights = np.rint(26 + 4 * waves).astype(int)
    box = land(heights, random.integers(18, 28), side)
    for z, x in random.integers(3, side - 3, (side // 4, 2)):
        if box[heights[z, x] + 1, z, x] == AIR:
            plant_tree(box, heights[z, x] + 1, z, x)
    return box


def play(random, box, made):
    """Add random blocks and holes to a box, and mark in `made` those that are more than a felled tree or drift."""
    for _ in range(4):
        y, z, x = random.integers([8, 0, 0], [44, *box.shape[1:]])
        part, state = np.s_[y : y + random.integers(1, 8), z : z + 3, x : x + 4], random.choice([STONE, PLANKS, AIR])
        made[part] |= (PALETTE.kinds[box[part]] >= GROUND) if state == AIR else box[part] != state
        box[part] = state


def test_unplayed_land_becomes_the_new_land():
    base, new = (hills(np.random.default_rng(seed), 64) for seed in (1, 2))
    result = merge(base, base.copy(), new, PALETTE)
    assert (result.merged == new).all() and (result.base == new).all() and not result.kept.any()


@pytest.mark.parametrize("seed", range(12))
def test_repeated_merges_lose_nothing_and_leak_nothing(seed):
    random = np.random.default_rng(seed)
    base = hills(random, 64)
    played, made = base.copy(), np.zeros(base.shape, bool)
    for _ in range(4):
        before = played.copy()
        play(random, played, made)
        made &= PALETTE.families[played] != PALETTE.families[base]  # a hole may be filled again
        played[(played == AIR) & (before != AIR) & (PALETTE.kinds[np.roll(played, -1, 0)] == SOURCE)] = FLOWING
        assert (merge(base, played, base, PALETTE).merged == played).all()
        result = merge(base, played, hills(random, 64), PALETTE)
        assert (result.merged[made] == played[made]).all() and (result.built | result.dug)[made].all()
        assert not (result.built | result.dug)[PALETTE.families[played] == PALETTE.families[base]].any()
        unkept = np.where(result.kept & (result.merged == AIR), STONE, result.merged)
        assert not spills(unkept)
        base, played = result.base, result.merged


def test_a_margin_does_not_grow_and_goes_with_its_build():
    base, new = land(20), land(28)
    played = base.copy()
    played[21:30, 30, 30] = STONE
    first = merge(base, played, new, PALETTE)
    second = merge(first.base, first.merged, new, PALETTE)
    assert (second.merged == first.merged).all() and second.built.sum() == 9
    assert (merge(first.base, first.base.copy(), new, PALETTE).merged == new).all()


@pytest.mark.parametrize("height", [10, 18, 30])
def test_the_new_ground_slopes_to_a_build(height):
    base = land(20)
    played = base.copy()
    played[21:24, 30:34, 30:34] = PLANKS
    result = merge(base, played, land(height), PALETTE)
    tops = ground(result.merged)
    assert (tops[30 - MARGIN : 34 + MARGIN, 30 - MARGIN : 34 + MARGIN] == 20).all() and (tops[:10] == height).all()
    assert max(abs(np.diff(tops, axis=axis)).max() for axis in (0, 1)) == 1
    assert (np.take_along_axis(result.merged, tops[None], 0) == GRASS).all() and result.conflicts.any()


def test_a_road_passes_over_a_deep_tunnel():
    base, new = land(30), land(29)
    played, new[29, 28:33] = base.copy(), GRAVEL
    played[10:12, 10:50, 30] = AIR
    result = merge(base, played, new, PALETTE)
    assert (result.merged[20:] == new[20:]).all() and (result.merged[:20] == played[:20]).all()
    assert not result.conflicts.any()


def test_a_house_in_a_new_lake_stays_dry_and_an_old_pond_stays_full():
    base = land(20)
    played = base.copy()
    played[21:24, 30:34, 30:34] = PLANKS
    flooded = merge(base, played, land(15, sea=26), PALETTE).merged
    assert (flooded[21:, 28:36, 28:36] == played[21:, 28:36, 28:36]).all() and not spills(flooded)
    base = land(15, sea=20)
    played = base.copy()
    played[21, 30:34, 30:34] = PLANKS
    drained = merge(base, played, land(15), PALETTE).merged
    assert (drained[:, 28:36, 28:36] == played[:, 28:36, 28:36]).all() and not spills(drained)


def test_drift_is_not_building_and_stays_where_the_land_does():
    base = land(20)
    plant_tree(base, 21, 10, 10)
    base[21, 5, 5] = REEDS
    played, new = base.copy(), base.copy()
    played[played == LEAF] = AIR
    played[20, ::3], played[21, 30:, ::2], played[22:24, 5, 5], played[21, 20] = DIRT, TUFT, REEDS, FLOWING
    played[5], played[7], played[9] = PALETTE.id("old:rock"), PALETTE.id("moreores:mineral_silver"), GRAVEL
    new[:, 40:] = land(18)[:, 40:]
    result = merge(base, played, new, PALETTE)
    assert not result.kept.any() and (result.merged[:, :40] == played[:, :40]).all()
    assert (result.merged[12:, 40:] == new[12:, 40:]).all() and (result.merged[:12] == played[:12]).all()


def test_trees_stay_or_go_whole():
    base, new = land(20), land(20)
    plant_tree(base, 21, 30, 33)  # in the margin
    plant_tree(base, 21, 30, 25)
    plant_tree(new, 21, 33, 30)
    plant_tree(new, 21, 25, 30)
    played, expected = base.copy(), land(20)
    played[20, 30, 30] = expected[20, 30, 30] = PLANKS
    plant_tree(expected, 21, 30, 33)
    plant_tree(expected, 21, 25, 30)
    assert (merge(base, played, new, PALETTE).merged == expected).all()


def test_a_reset_restores_the_wilderness_alone():
    base = land(20)
    base[5:8, 40:50, 40:50] = COAL
    plant_tree(base, 21, 50, 20)
    plant_tree(base, 21, 15, 15)
    expected = base.copy()
    expected[21:24, 8:12, 8:12], expected[16:20, 8:12, 8:12] = PLANKS, AIR  # a house and its cellar
    expected[21:, 13:18, 13:18] = AIR
    played = expected.copy()
    played[4:21, 38:52, 38:52], played[21:, 45:55, 15:25] = AIR, AIR
    assert (merge(base, played, base, PALETTE).merged == played).all()
    assert (merge(base, played, base, PALETTE, reset=True).merged == expected).all()


def test_anchors_and_penned_creatures_keep_their_ground():
    base, new, anchors, creatures = land(20), land(25), np.zeros((TALL, 64, 64), bool), np.zeros((TALL, 64, 64), bool)
    anchors[21, 10, 10] = creatures[21, 10, 17] = creatures[21, 50, 50] = True
    tops = ground(merge(base, base.copy(), new, PALETTE, anchors, creatures=creatures).merged)
    assert (tops[10, 10], tops[10, 17], tops[50, 50]) == (20, 20, 25)


def test_the_wall_goes_even_beside_a_build():
    base, new = land(np.where(np.arange(64) < 32, 20, 2), sea=10), land(20)
    base[:, :, 32], base[:, :, 48:] = WALL, UNKNOWN
    played = np.where(base == UNKNOWN, land(2, sea=10), base)
    played[21:24, 30, 31] = new[21:24, 30, 31] = PLANKS
    assert (merge(base, played, land(20), PALETTE).merged == new).all()


def test_what_is_unreadable_or_not_ours_is_left_alone():
    base, new = land(20), land(24)
    played = base.copy()
    played[16:32, 16:32, 16:32], new[:4], base[:4], played[:4] = UNKNOWN, UNKNOWN, UNKNOWN, PLANKS
    result = merge(base, played, new, PALETTE, reset=True)
    assert (result.merged[:, 16:32, 16:32] == played[:, 16:32, 16:32]).all() and (result.merged[:4] == PLANKS).all()
    assert (result.base[:, 16:32, 16:32] == base[:, 16:32, 16:32]).all() and not result.built.any()


def test_a_part_with_its_halo_equals_the_whole():
    random = np.random.default_rng(5)
    base, new = hills(random, 144), hills(random, 144)
    played = base.copy()
    for _ in range(12):
        play(random, played, np.zeros(base.shape, bool))
    whole = merge(base, played, new, PALETTE, reset=True)
    part = merge(*(box[:, :, 20:].copy() for box in (base, played, new)), PALETTE, reset=True)
    assert (part.merged[:, :, REACH:] == whole.merged[:, :, 20 + REACH :]).all()
