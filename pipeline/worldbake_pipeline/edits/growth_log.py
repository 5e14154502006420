"""What a world's edit log says of when each of its regions was baked."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from worldbake_pipeline.edits.boxes import Edit
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.edit_log import Entry
from worldbake_pipeline.store.history.recovery import LatestRevision, recovered_log
from worldbake_pipeline.store.reading.coverage import Coverage


def edited_areas(entry: Entry) -> Iterator[Window]:
    return (Edit.model_validate(keys).columns for logged in entry for keys in logged["edits"])


def logged_areas(entries: Sequence[Entry]) -> list[Window]:
    """The windows that a log has grown or edited."""
    return list({area: None for entry in entries for area in (*edit_log.grown_in(entry), *edited_areas(entry))})


def unlisted_areas(folder: Path, found: LatestRevision, whole: Window) -> list[Window]:
    """Land that only the log may still know of, since the manifests that list its regions are lost."""
    entries = [] if found.is_reached else [entry or [] for entry in recovered_log(folder, found)]
    return [inside for area in logged_areas(entries) if min((inside := area.clipped(whole)).shape)]


def fit_growths(entries: Sequence[Entry], old: Coverage | None, new: Coverage) -> list[Entry]:
    """The log of a world that covered `old`, with growths that name the regions of a new bake.

    A region arrives when the first of its cells did. One that a partly baked world never had arrives last.
    """

    def regions(areas: Sequence[Window]) -> set[tuple[int, int]]:
        return {part.snapped(new.side)[:2] for area in areas for part in new.parts(area)}

    grown = {region for entry in entries for region in edit_log.grown_in(entry)}
    is_partial = old is not None and not old.complete
    if not (grown or is_partial):
        return list(entries)
    later = regions(list(grown)) | (new.corners if is_partial else set())
    later -= regions([region for region in (old.windows if old else ()) if region not in grown])
    fitted = list[Entry]()
    for entry in entries:
        if not (areas := edit_log.grown_in(entry)):
            later -= regions(list(edited_areas(entry)))  # as for an edit that an earlier bake had to skip
            fitted.append(entry)
        elif added := regions(areas) & later:
            later -= added
            fitted.append(edit_log.growth_entry(Coverage(added, new.side, new.whole).windows))
    return [*fitted, edit_log.growth_entry(Coverage(later, new.side, new.whole).windows)] if later else fitted
