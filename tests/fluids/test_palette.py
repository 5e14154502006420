"""Every block that a world needs has an id of its own, or the recipe is refused."""

import pytest

from worldbake import InputError, bake
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.base.bundled import default_palette, optional_blocks
from worldbake_pipeline.fluids.baking import recipe_catalogue

NEEDED = [name for name in default_palette() if name not in optional_blocks()]
ROOM = 255 - len(NEEDED)


def palette(own):
    return {"voxels.palette": [*default_palette()[:11], *(f"own_{number}" for number in range(own))]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (palette(240), f"voxels.palette: has 251 names, .* so remove {240 - ROOM}"),
        (palette(ROOM + 1), "such as cactus. The limit is 255, so remove 1"),
        (palette(ROOM) | {"life.blocks.glass.fallback": "air"}, "such as glass"),
        (palette(ROOM) | {"fluids.definitions.acid.blocks": ["salt"]}, "so remove 2"),
        ({"fluids.definitions.clay.flow.loss": 2}, "fluids.definitions.clay: a block has that name"),
        ({"fluids.definitions.tar.flow.loss": 2, "life.blocks.tar.fallback": "mud"}, "tar: a block has that name"),
    ],
)
def test_a_block_without_an_id_is_refused_before_any_work(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        bake("island", tmp_path / "world", overrides=keys | {"size": 64})
    assert not (tmp_path / "world").exists()


def test_a_palette_may_be_full():
    names = recipe_catalogue(load_recipe("island", palette(ROOM))).palette
    assert len(names) == 255 and set(NEEDED) < set(names)


def test_optional_blocks_give_way_to_a_recipes_own():
    full = recipe_catalogue(load_recipe("island", palette(ROOM))).block_ids
    assert full.find("acacia_stairs[facing=east]") == (full["oak_log"], 0) and full["shale"] == full["stone"]
    own = {f"life.blocks.own_{number}.fallback": "stone" for number in range(ROOM - 3)}
    names = recipe_catalogue(load_recipe("island", own)).palette
    assert len(names) == 255 and len(set(names) & optional_blocks().keys()) == 3

    keys = {"life.blocks.planks.fallback": "stone", "fluids.definitions.glass.flow.loss": 2}
    catalogue = recipe_catalogue(load_recipe("island", keys))
    assert catalogue.blocks["planks"].kind == "ground" and "glass" in catalogue.fluids
    assert catalogue.block_ids.find("birch_planks") == (catalogue.palette.index("planks"), 0)
    assert catalogue.block_ids.find("glass") == (0, 0)
    assert catalogue.block_ids.require("glass") == (catalogue.palette.index("glass"), 0)
