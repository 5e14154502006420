"""Blocks as text, and their shapes."""

import pytest

from worldbake import InputError
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.recipe.block_states import BlockIds, turn_block
from worldbake_pipeline.recipe.life import built_in_life
from worldbake_pipeline.voxels.shapes import shape_boxes

BLOCKS = built_in_life().blocks
PALETTE = BlockIds(list(BLOCKS), BLOCKS)
STATES = [(number, state) for number, name in enumerate(BLOCKS) for state in range(len(BLOCKS[name].properties))]


def test_every_state_has_a_text_that_gives_it_back():
    assert [PALETTE.require(PALETTE.text(*voxel)) for voxel in STATES] == STATES
    assert PALETTE.require(" pine_stairs[ half = top ]") == PALETTE.require(
        "stairs[facing=north,half=top,material=pine]"
    )
    assert PALETTE.require("oak_log") == PALETTE.require("oak_log[axis=y]") == (PALETTE["oak_log"], 0)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("oak_stair", "oak_stair is not in the palette. Did you mean oak_stairs"),
        ("stone[axis=x]", "stone has no property axis. It has none"),
        ("chest[facing=up]", r"chest: facing must be one of north, east, south, west \(got up\)"),
        ("chest[facing]", "got nothing"),
    ],
)
def test_a_wrong_text_is_refused_with_its_cause(text, problem):
    with pytest.raises(InputError, match=problem):
        PALETTE.require(text)


def test_a_turned_block_has_the_turned_shape():
    def rounded(boxes):
        return sorted(tuple(round(part, 4) for part in box) for box in boxes)

    for number, state in STATES:
        if (block := BLOCKS[PALETTE.names[number]]).shape != "cube" and block.states.keys() & {"facing", "shape"}:
            turned = shape_boxes(block, PALETTE.require(turn_block(text := PALETTE.text(number, state), 1))[1])
            expected = [(1 - z1, y0, x0, 1 - z0, y1, x1) for x0, y0, z0, x1, y1, z1 in shape_boxes(block, state)]
            assert rounded(turned) == rounded(expected), text
    assert (
        turn_block("a:b[axis=x,rotation=14,north=true,east=false]", 1) == "a:b[axis=z,rotation=2,east=true,south=false]"
    )


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"states": {name: list("abcdefg") for name in "abc"}}, "343 combinations, and the limit is 256"),
        ({"states": {"size": ["big", "big"]}}, "states.size: repeats a value"),
        ({"native": {"mod:thing": "unheard_of"}}, "unheard_of is not a block that can stand in"),
    ],
)
def test_a_wrong_definition_is_refused(keys, problem):
    with pytest.raises(InputError, match=problem):
        load_recipe({"life": {"blocks": {"thing": {"fallback": "stone"} | keys}}})
