"""The values that this release gives a recipe's keys unasked: its defaults, and those of its presets."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_jsonable_python

from worldbake_pipeline.bake.steps.spec import hash_json
from worldbake_pipeline.base import documents
from worldbake_pipeline.base.bundled import presets
from worldbake_pipeline.recipe.landscape import BASE_DEFAULTS, FILE_DEFAULTS
from worldbake_pipeline.recipe.model import Recipe

SECTIONS = ("landscape", "geology", "climate", "ground", "rivers", "lakes", "deltas")


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _leaves(f"{key}.{name}", part)
    elif not key.endswith(".file"):
        yield key, value


@functools.cache
def stock_values() -> dict[str, list[Any]]:
    """By dotted key, in the sections that shape the land."""
    values, defaults = defaultdict(list), {name: Recipe.model_fields[name].default for name in SECTIONS}
    for keys in (defaults, FILE_DEFAULTS, BASE_DEFAULTS, *map(documents.read, sorted(presets().values()))):
        for name in SECTIONS:
            for key, value in _leaves(name, to_jsonable_python(keys.get(name, {}))):
                values[key].append(value)
    return dict(values)


def stock_key() -> str:
    return hash_json(stock_values())
