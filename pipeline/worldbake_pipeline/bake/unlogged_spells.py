"""Spells that an earlier release ran without logging them.

Its manifests count the spells and name the last one's sky, so a spell's sky and its place among the edits are known
while the revisions before and after it are kept. Its length and strength are not, but the defaults can be tried.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from worldbake_pipeline.bake.weather import Spell, spell_explains
from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.log_recovery import intact_manifests
from worldbake_pipeline.store.history.recovery import LatestRevision


def _kept_spells(folder: Path, current: Manifest) -> Iterator[tuple[Manifest, Manifest]]:
    """The revisions before and after each spell, newest first, back to a bake, a rollback or a pruning."""
    later = current.base
    for earlier in (one for one in intact_manifests(folder) if one.revision < current.base.revision):
        spells = edit_log.count_spells(later.log) - edit_log.count_spells(earlier.log)
        if spells == 1 and earlier.revision == later.revision - 1:
            yield earlier, later
        elif spells or not (later.is_from_commit or "last" in edit_log.edit_counts(later.log)):
            return
        later = earlier


def _guess_spells(log: edit_log.Log, last_position: int) -> list[tuple[int, str]]:
    """The position and sky of each unlogged spell, by a manifest's `log` alone: skies alternate by default."""
    spells, position = list[tuple[int, str]](), 0
    for counts in log:
        if counts.get("kind") != edit_log.WEATHER:
            position = last_position
        elif count := counts["spells"] - counts.get("logged", 0):
            skies = ("rain", "sun") if counts["sky"] == "rain" else ("sun", "rain")
            spells += ((position, skies[back % 2]) for back in reversed(range(count)))
    return spells


def with_unlogged_spells(
    folder: Path, found: LatestRevision, entries: Sequence[edit_log.Entry]
) -> tuple[list[edit_log.Entry], int]:
    """A log with those spells put in at the default length and strength, and for how many that may be wrong."""
    first_logged = next((at for at, entry in enumerate(entries) if edit_log.spell_in(entry)), len(entries))
    spells, confirmed = _guess_spells(found.log, first_logged), 0
    for before, after in _kept_spells(folder, found.manifest) if spells and found.manifest else ():
        if (number := edit_log.count_spells(before.log)) < len(spells) and not edit_log.last_spell(after.log):
            position, sky = edit_log.edit_counts(before.log)["passes"], after.log[-1]["sky"]
            spells[: number + 1] = [*((min(at, position), other) for at, other in spells[:number]), (position, sky)]
            with suppress(StoreError):
                confirmed += spell_explains(folder, Spell(sky=sky), before, after)
    whole = list(entries)
    for position, sky in reversed(spells):
        whole.insert(position, edit_log.spell_entry(Spell.model_validate({"sky": sky}).model_dump()))
    return whole, len(spells) - confirmed
