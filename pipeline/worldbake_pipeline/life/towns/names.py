"""Names for towns, which say where they stand."""

import itertools
from collections.abc import Collection, Iterable, Iterator

from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.recipe.town_definitions import PlaceNames, Setting

TRIES = 6  # for a name that is free, before it gets a qualifier, and again before it gets a number


def _proposals(parts: PlaceNames, setting: Setting, key: int) -> Iterator[str]:
    for attempt in itertools.count():
        bits, ends = subkey(key, str(attempt)), parts.ends[setting]
        start, end = parts.starts[bits % len(parts.starts)], ends[(bits >> 20) % len(ends)]
        name = start + end.removeprefix(start[-1] if start[-2:] == 2 * end[0] or end[0] in "aeiou" else "")
        qualifier = parts.qualifiers[(bits >> 40) % len(parts.qualifiers)]
        yield name if attempt < TRIES else f"{qualifier} {name}" + (f" {attempt}" if attempt >= 2 * TRIES else "")


def name_town(sets: Iterable[PlaceNames], degrees: float, setting: Setting, key: int, taken: Collection[str]) -> str:
    """A name that is not `taken`, from the set that suits a mean temperature."""
    parts = min(sets, key=lambda one: abs(one.temperature - degrees))
    return next(name for name in _proposals(parts, setting, key) if name not in taken)
