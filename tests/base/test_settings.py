from typing import Literal

import pytest
from pydantic import ValidationError

from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.base.settings import Settings


class Choices(Settings):
    side: Literal["east", "west"] = "east"
    unit: Literal["m", "US-ft"] | float | None = None
    sides: tuple[Literal["east", "west"], ...] = ()
    title: Literal["auto"] | str = "auto"


def test_literals_are_case_insensitive_and_other_text_is_kept():
    typed = Choices(side=" WEST", unit="us-FT", sides=["East", "west"], title="My Isle")
    assert dict(typed) == {"side": "west", "unit": "US-ft", "sides": ("east", "west"), "title": "My Isle"}
    with pytest.raises(ValidationError, match=r"'east' or 'west'.*'Wets'"):
        Choices(side="Wets")


def test_a_recipe_in_capitals_is_the_same_recipe():
    def recipe(case):
        keys = {"geology.sea": case("west"), "exports": [{"format": case("gltf")}]}
        return load_recipe("island", keys | {"life.blocks.stone.shape": case("cube")})

    assert recipe(str.upper) == recipe(str.title) == recipe(str.lower)
