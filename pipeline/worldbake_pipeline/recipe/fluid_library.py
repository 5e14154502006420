"""Load fluid definitions: those of config/fluids, merged with a recipe's own.

The result holds everything that the files said, so loading it again opens none of them.
"""

import functools
import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from worldbake_pipeline.base import documents
from worldbake_pipeline.base.bundled import CONFIG, bundled_table, merge_tables
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.validation import suggest_name, to_input_error
from worldbake_pipeline.recipe.fluid_definitions import NAME, QUALIFIED_NAME, Fluid, parse_bool

BUNDLED = CONFIG / "fluids"
MAX_FLUIDS = 32
MAX_IMAGE_BYTES = 16 << 20


def _resolve_image(image: Any, folder: Path) -> Any:
    """A texture's table with its file's hash added, or a table whose `problem` says why the file cannot be read."""
    if not isinstance(image, dict) or set(image) not in ({"file"}, {"bundled"}):
        return image
    name = image.get("file", image.get("bundled"))
    if not isinstance(name, str) or ("bundled" in image and not re.fullmatch(NAME, name)):
        return image
    path = BUNDLED / f"{name}.png" if "bundled" in image else folder / name
    if not os.path.exists(path):  # noqa: PTH110 (unlike Path.exists, it never raises)
        path = path.parent / path.name.replace("\\", "/")  # written on Windows
    try:
        if not path.is_file():
            return {"problem": f"{path.name:.200}: no such file"}
        if path.stat().st_size > MAX_IMAGE_BYTES:
            return {"problem": f"{path.name}: larger than the limit of {MAX_IMAGE_BYTES >> 20} MiB"}
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError as error:
        return {"problem": f"{path.name:.200}: cannot be read: {error.strerror}"}
    if path.parent == BUNDLED and path.suffix == ".png" and re.fullmatch(NAME, path.stem):
        return {"bundled": path.stem, "digest": digest}
    return {"file": str(path.absolute()), "digest": digest}


def _with_images(document: dict[str, Any], folder: Path) -> dict[str, Any]:
    if not isinstance(textures := document.get("textures"), dict):
        return document
    return document | {"textures": {role: _resolve_image(image, folder) for role, image in textures.items()}}


def _read(path: Path) -> dict[str, Any]:
    if path.suffix.lower() not in documents.SUFFIXES:
        raise InputError(f"{path}: a fluid's file must end in one of {', '.join(documents.SUFFIXES)}")
    return _with_images(documents.read(path), path.parent)


@functools.cache
def _bundled_fluids() -> dict[str, tuple[dict[str, Any], str]]:
    """Each fluid's keys and its file. A folder is a namespace, since Windows allows no colon in a file's name."""
    paths = sorted([*BUNDLED.glob("[!.]*"), *BUNDLED.glob("[!.]*/[!.]*")])
    return {
        ":".join(path.relative_to(BUNDLED).with_suffix("").parts).lower(): (_read(path), str(path))
        for path in paths
        if path.suffix in documents.SUFFIXES
    }


def _merge_fluid(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`underwater = true` keeps the settings that `base` has for it."""
    return merge_tables(base, changes | {"underwater": {}} if parse_bool(changes.get("underwater")) else changes)


def _check_names(fluids: Mapping[str, Fluid], origins: Mapping[str, str]) -> None:
    ordinary = [name for name, block in bundled_table("blocks").items() if block["kind"] != "fluid"]
    # Stored worlds may have a fluid with another block's name, so only `recipe_catalogue` refuses that.
    essential = [name for name in ordinary if "fallback" not in bundled_table("blocks")[name]]
    blocks = [*ordinary, *(block for fluid in fluids.values() for block in fluid.blocks)]
    for name, fluid in fluids.items():
        origin = origins[name]
        if not re.fullmatch(QUALIFIED_NAME, name):
            raise InputError(
                f"{origin}: a fluid's name is a lower-case letter, then up to 63 letters, digits or _. "
                "A namespace may come before it, as in mymod:acid."
            )
        if clash := [taken for taken in (name, *fluid.blocks) if taken.endswith(":falling")]:
            raise InputError(f"{origin}: {clash[0]} is the name of a falling fluid's variant; choose another")
        if name in essential:
            raise InputError(f"{origin}: {name} is an ordinary block, and a fluid is never solid")
        if wrong := [block for block in fluid.blocks if block in fluids]:
            raise InputError(f"{origin}: blocks: {wrong[0]} is a fluid, and a fluid is never solid")
    for name, fluid in fluids.items():
        for reaction in fluid.reactions:
            where = f"{origins[name]}: reactions: {reaction.id}"
            if reaction.other == name:
                raise InputError(f"{where}: with: must be another fluid, not {name} itself")
            if reaction.other not in fluids:
                raise InputError(
                    f"{where}: with: no fluid is called {reaction.other}. {suggest_name(reaction.other, fluids)}"
                )
            if reaction.result in fluids:
                raise InputError(f"{where}: result: must be an ordinary block or air, and {reaction.result} is a fluid")
            if reaction.result not in blocks:
                raise InputError(
                    f"{where}: result: no block is called {reaction.result}. {suggest_name(reaction.result, blocks)} "
                    "To add a block, list it in this fluid's `blocks`."
                )


def load_definitions(given: Mapping[str, Any]) -> dict[str, Fluid]:
    """Every fluid, in name order. Each of `given` is a table of keys, of which `file` names a file with more."""
    found = dict(_bundled_fluids())
    if len(found.keys() | given.keys()) > MAX_FLUIDS:
        raise InputError(f"more than the limit of {MAX_FLUIDS} fluids")
    for name, keys in given.items():
        keys = keys.model_dump(mode="json") if isinstance(keys, Fluid) else keys
        if not isinstance(keys, dict):
            raise InputError(f"{name}: must be a table of keys, such as file or flow")
        document, origin = found.get(name, ({}, ""))[0], str(name)
        if isinstance(keys.get("file"), str):
            document, origin = _merge_fluid(document, _read(Path(keys["file"]))), keys["file"]
        if isinstance(keys.get("file"), str | None):
            keys = {key: value for key, value in keys.items() if key != "file"}
        found[str(name)] = _merge_fluid(document, _with_images(keys, Path())), origin
    fluids = {}
    for name, (document, origin) in sorted(found.items()):
        try:
            fluids[name] = Fluid.model_validate(document)
        except ValidationError as error:
            raise to_input_error(error, origin, Fluid, noun="field") from None
    _check_names(fluids, {name: origin for name, (_, origin) in found.items()})
    return fluids
