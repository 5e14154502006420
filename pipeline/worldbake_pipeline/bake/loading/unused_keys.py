"""Refusing the keys that a recipe's kind of land would ignore, such as a land mask on an elevation file."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.elevation.archives import ARCHIVES
from worldbake_pipeline.elevation.formats.binary import open_raw
from worldbake_pipeline.elevation.readers import OPENERS, open_elevation
from worldbake_pipeline.recipe.land import GeologySettings
from worldbake_pipeline.recipe.landscape import LandscapeSettings
from worldbake_pipeline.recipe.model import Recipe, SizedRecipe
from worldbake_pipeline.recipe.read_options import ReadOptions

ONLY_GENERATED = "shapes only generated land, and not a file or a base"
BLOCKOUT_GEOLOGY = ("cliffs", "beds", "fans")
RAW_KEYS = ("raw_size", "raw_type", "raw_channels", "byte_order")


def _unused_with_file(landscape: LandscapeSettings, paths: tuple[Path, ...]) -> Iterator[tuple[str, str]]:
    yield "land", "does not move a file's coast. Set landscape.sea, or landscape.water"
    suffixes = {path.suffix.lower() for path in paths}
    if not any(suffix in ARCHIVES or OPENERS.get(suffix) is open_raw for suffix in suffixes):
        yield from ((name, "is only for RAW files") for name in RAW_KEYS)
    if not landscape.box:
        yield "box_units", "needs landscape.box"
    if landscape.height_range:
        yield "height_unit", "has no effect beside landscape.height_range, which is in metres"
    elif landscape.relief and not landscape.base:
        with open_elevation(paths, landscape) as file:
            if file.white is None:
                yield "relief", "is only for images, and this file has heights of its own"


def _unused_landscape_keys(landscape: LandscapeSettings) -> Iterator[tuple[str, str]]:
    if file := landscape.file:
        yield from _unused_with_file(landscape, (file,) if isinstance(file, Path) else file)
    else:
        used = {"height_range"} if landscape.base else set()
        yield from ((name, "needs landscape.file") for name in ReadOptions.model_fields if name not in used)
    if not landscape.supplied:
        yield "sea", "needs a file or a base. For generated land, set geology.sea or landscape.land"
        return
    yield "mountains", ONLY_GENERATED
    if landscape.height_range and not (file and landscape.base):
        for name in ("relief",) if file else ("relief", "land"):
            yield name, "has no effect beside landscape.height_range"


def _unused_keys(recipe: SizedRecipe) -> Iterator[tuple[str, str, str]]:
    """The section and the name of each key that the bake will not read, set or not, and why."""
    yield from (("landscape", name, why) for name, why in _unused_landscape_keys(recipe.landscape))
    if not recipe.landscape.supplied:
        yield "lakes", "fill", "needs a file or a base"
        return
    yield "masks", "land", f"{ONLY_GENERATED}. To give its coast, set landscape.water with invert = true"
    yield from (("masks", name, ONLY_GENERATED) for name in ("uplift", "hardness"))
    used = BLOCKOUT_GEOLOGY if recipe.landscape.blockout else ()
    yield from (("geology", name, ONLY_GENERATED) for name in GeologySettings.model_fields if name not in used)
    if recipe.landscape.blockout:
        yield "lakes", "fill", "has no effect on a blockout, whose basins always hold lakes"


@functools.cache
def _default(section: str, name: str) -> Any:
    return getattr(Recipe.model_fields[section].default, name)


def refuse_unused_keys(recipe: SizedRecipe, origin_of: Callable[[list[str]], str | None]) -> SizedRecipe:
    """Raise if a key is set that would have no effect.

    `origin_of` names where a key came from, or gives None for a preset's. Those are reset instead, so that a preset
    can lend its climate to a file, and the world's recipe holds only what made it.
    """
    errors = []
    for section, name, why in _unused_keys(recipe):
        settings, default = getattr(recipe, section), _default(section, name)
        if getattr(settings, name) == default:
            continue
        if origin := origin_of([section, name]):
            errors.append(f"{origin}: {section}.{name}: {why}.")
        else:
            recipe = recipe.model_copy(update={section: settings.model_copy(update={name: default})})
    if errors:
        raise InputError("\n".join(errors))
    return recipe
