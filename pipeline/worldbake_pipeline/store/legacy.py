"""Reading what earlier releases stored. Nothing here is needed for a world that this release baked and edited.

Apart from this module, old data needs only the defaults of `Manifest`'s fields.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.recipe.fluid_definitions import Fluid
from worldbake_pipeline.recipe.fluid_library import load_definitions
from worldbake_pipeline.recipe.life_definitions import Block
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format.hdf5 import read_all


def pass_log_name(counts: dict[str, Any]) -> str | None:
    """The name of the edit log that is built from pass files, or None for a manifest that has none.

    The first releases had no edit log. They stored each pass in a file, which `last` names in the manifest's counts.
    """
    return counts["last"]["sha256"][:16] if counts.get("last") else None


def has_pass_files(folder: Path) -> bool:
    return bool(files.names(folder / "changes", "pass-.*"))


def read_pass_files(folder: Path, history: Iterable[dict[str, Any]], entries: list[Any]) -> None:
    """Fill in a log's `entries` from the pass files. `history` has the edit counts of each manifest, newest first."""
    wanted, taken = len(entries), None
    for counts in history:
        if "last" in counts and taken == counts:  # a rollback or weather came after that pass
            wanted = counts["passes"] - 1
        elif "last" in counts and counts["passes"] == wanted:
            taken, wanted = counts, wanted - 1
            with suppress(StoreError):
                text = read_all(folder, files.StoredFile(**counts["last"]), ["edits"])[0]["edits"].tobytes()
                entries[wanted] = [{"edits": json.loads(text)}]


def block_before_life(block: Block) -> Block:
    """In a world baked before recipes had `life`, a block that life has since defined is plain ground."""
    return Block(colour=block.colour, fallback=block.fallback) if block.fallback else block


def default_fluids() -> dict[str, Fluid]:
    """The fluids of a world baked before manifests recorded them: only water."""
    return {"water": load_definitions({})["water"]}


def without_nulls(value: Any) -> Any:
    """Drop unset keys, so that a recipe stored before an optional key existed equals the same recipe now."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value
