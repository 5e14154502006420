"""The report of a rebake that kept a world's changes, and the reasons for refusing one."""

from collections.abc import Sequence
from typing import Any

from worldbake_pipeline.edits.moved_ground import FittedLog, Listed

MAX_LISTED = 100  # moved edits in a report, and likewise skipped edits
MAX_PRINTED = 5
ASSUMED = "Spells whose length and strength an earlier release did not record"


def make_report(fitted: FittedLog, moved_edits: str | None, spells: int, spells_assumed: int) -> dict[str, Any]:
    """A manifest's `replay`."""
    return {
        "edits": fitted.edits,
        "moved": len(fitted.moved),
        "moved_edits": moved_edits,
        "carried": fitted.carried,
        "skipped": len(fitted.skipped),
        "unknown": fitted.unknown,
        "spells": spells,
        "spells_assumed": spells_assumed,
        "first_moved": fitted.moved[:MAX_LISTED],
        "first_skipped": fitted.skipped[:MAX_LISTED],
    }


def _what_moved(listed: Listed) -> str:
    if listed["ground"] != listed["ground_was"]:
        return f"the ground was at y={listed['ground_was']}, and is at y={listed['ground']}"
    was, now = ("absent" if listed[key] is None else f"at y={listed[key]}" for key in ("water_was", "water"))
    return f"the water was {was}, and is {now}"


def _list_edits(edits: Sequence[Listed]) -> list[str]:
    return [
        "  edit {number:,}, at {x},{y},{z}: ".format(number=one["number"], **one["edit"])
        + (one.get("cause") or _what_moved(one))
        for one in edits[:MAX_PRINTED]
    ]


def describe_obstacles(fitted: FittedLog, spells_assumed: int) -> list[str]:
    """Why the changes cannot be replayed as they were made. Empty if they can."""
    lines = list[str]()
    if moved := fitted.moved:
        lines += f"Edits on ground or water that has moved: {len(moved):,}.", *_list_edits(moved)
    if skipped := fitted.newly_skipped:
        lines += f"Edits that would be skipped, and kept only in the log: {len(skipped):,}.", *_list_edits(skipped)
    if fitted.unknown:
        lines.append(f"Edits whose old ground cannot be read, and so may have moved: {fitted.unknown:,}.")
    if spells_assumed:
        lines.append(f"{ASSUMED}, and which would get the defaults: {spells_assumed:,}.")
    return lines


def describe_replay(replay: dict[str, Any] | None) -> list[str]:
    """A manifest's or a stored job's `replay` as lines to print."""
    if not replay:
        return []
    lines = [f"Edits replayed: {replay['edits'] - replay['skipped']:,}. On ground that has moved: {replay['moved']:,}."]
    lines += _list_edits(replay["first_moved"])
    if carried := replay.get("carried"):
        lines.append(f"Carried with their ground: {carried:,}.")
    if replay["skipped"]:
        lines += f"Skipped, but kept in the log: {replay['skipped']:,}.", *_list_edits(replay["first_skipped"])
    if replay["unknown"]:
        lines.append(f"Their old ground is unknown: {replay['unknown']:,}.")
    if replay["spells"]:
        fate = "replayed" if "spells_assumed" in replay else "dropped"  # as an earlier release's reports mean it
        lines.append(f"Spells of weather {fate}: {replay['spells']:,}.")
    if assumed := replay.get("spells_assumed"):
        lines.append(f"{ASSUMED}, and which got the defaults: {assumed:,}.")
    return lines
