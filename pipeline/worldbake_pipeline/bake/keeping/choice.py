"""Deciding whether a bake keeps its world's land, and refusing a recipe that would need other land."""

import json
import operator
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from worldbake_pipeline.bake.inputs import original_paths
from worldbake_pipeline.bake.keeping.stock_values import stock_key, stock_values
from worldbake_pipeline.bake.stages import landscape, rivers
from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.base.validation import to_input_error
from worldbake_pipeline.recipe.life import STORED
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.history.recovery import find_latest

NEW_LAND = "pass --new-land to make the land anew"


def _differences(key: str, old: Any, new: Any) -> Iterator[tuple[str, Any, Any]]:
    """The dotted keys within two values that differ, and those that name files. Each comes with both its values."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _differences(f"{key}.{name}", old.get(name), new.get(name))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new) and "file" in f"{key}{old}":
        for was, now in zip(old, new, strict=True):
            yield from _differences(key, was, now)
    elif (old != new and (key, old, new) != ("landscape.blockout", None, False)) or (old and key.endswith(".file")):
        yield key, old, new


def _is_same_file(world: Manifest, old: str, new: Path) -> bool:
    """A world of an earlier release has no copies of its files, so only their names can be compared."""
    paths, inputs = original_paths(world.recipe), world.provenance.inputs if world.provenance else {}
    hashes = [group[0].sha256 for key, group in inputs.items() if paths[key] == Path(old)]
    return files.hash_file(new) in hashes if hashes and new.is_file() else new.name == Path(old).name


def _land_changes(folder: Path, world: Manifest, recipe: SizedRecipe) -> Iterator[str]:
    """After an upgrade, a key that has its new default or a preset's new value is no change of the user's."""
    try:
        stored = SizedRecipe.model_validate(world.recipe, context=STORED)
    except ValidationError as error:
        raise to_input_error(error, f"{folder}: its recipe", SizedRecipe) from None
    excused = {} if world.landscape and world.landscape.stock_key == stock_key() else stock_values()
    for used in f"{landscape.USES} {rivers.USES}".split():
        values = (to_jsonable_python(operator.attrgetter(used)(one)) for one in (stored, recipe))
        for key, old, new in _differences(used, *values):
            is_file = key.endswith(".file") and isinstance(old, str) and isinstance(new, str)
            if _is_same_file(world, old, Path(new)) if is_file else new in excused.get(key, ()):
                continue
            if key.partition(".")[0] not in SizedRecipe.model_fields:  # a property that lists some of the features
                yield "features: those that shape the land or its rivers have changed, and only local ones may"
            elif is_file:
                yield f"{key}: {Path(new).name} is not the file that the land was made from"
            else:
                yield f"{key}: is {json.dumps(new):.60}, and the land was made with {json.dumps(old):.60}"


def _require_files(folder: Path, world: Manifest) -> None:
    try:
        for stored in world.landscape.files if world.landscape else ():
            files.verify_once(folder, stored)
    except StoreError as error:
        raise StoreError(f"{error}\n{folder}: its land cannot be kept. Put that file back, or {NEW_LAND}.") from None


def land_to_keep(folder: Path, recipe: SizedRecipe, keep_land: bool | None) -> Manifest | None:
    """The revision whose land a bake must keep, if any. With None, land that was kept once is kept again."""
    if keep_land is False:
        return None
    world = find_latest(folder).manifest
    if not keep_land and not (world and world.keeps_land):
        return None
    if not world:
        raise InputError(f"keep_land: {folder} has no world whose land could be kept")
    if changes := list(dict.fromkeys(_land_changes(folder, world, recipe))):
        advice = f"{folder} keeps its land. Undo {'that' if len(changes) == 1 else 'those'}, or {NEW_LAND}."
        raise InputError("\n".join([*(f"{change}." for change in changes), advice]))
    _require_files(folder, world)
    return world
