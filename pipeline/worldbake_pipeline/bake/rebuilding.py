"""Making a revision's damaged files again, and proving that they hold what they held. Nothing here publishes."""

import dataclasses
import io
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import PIL.Image
from pydantic import ValidationError

from worldbake_pipeline.bake.inputs import recipe_with_kept_inputs, restore_inputs
from worldbake_pipeline.bake.limits import affordable_workers, check_capacity
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.precompiling import precompile
from worldbake_pipeline.bake.provenance import differences, hash_values, region_name
from worldbake_pipeline.bake.replay import replay_log
from worldbake_pipeline.bake.runner import ProgressListener, run_locally
from worldbake_pipeline.bake.stages.publish import baked_manifest
from worldbake_pipeline.bake.steps.user_step import Step
from worldbake_pipeline.bake.unlogged_spells import with_unlogged_spells
from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.base.validation import to_input_error
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.preview import PREVIEW_SIDE, render_png
from worldbake_pipeline.recipe.life import STORED
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files import StoredFile
from worldbake_pipeline.store.format.head import Head
from worldbake_pipeline.store.format.layers import VOXELS
from worldbake_pipeline.store.format.manifest import Manifest, named_files, with_commits
from worldbake_pipeline.store.format.preview_file import PREVIEW, is_stale
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.compaction import flatten
from worldbake_pipeline.store.history.log_recovery import entry_count, intact_commits, intact_manifests
from worldbake_pipeline.store.history.recovery import LatestRevision, with_following_commits
from worldbake_pipeline.store.reading.coverage import Coverage
from worldbake_pipeline.store.reading.world import World

# The summary's figures of all regions. Edits change the second kind, and not alike in every release.
BAKED_FIGURES, HEIGHT_FIGURES = ("land_cells", "droplets", "spilled_columns"), ("lowest", "highest")
# These fields' files are compressed, so a bake that is proved the same need not give them the same bytes.
PACKED_FIELDS = ("land", "backdrop", "ground_limits", "erosion", "landscape")


class CannotRebuild(StoreError):
    """The same world cannot be made again. The message is only the reason."""


@dataclasses.dataclass
class Rebuilder:
    """Rebuilds revisions of one bake of a world. Needs the writer's lock."""

    folder: Path
    steps: Sequence[Step]
    listener: ProgressListener | None
    baked: Manifest | None = None  # once the recipe has had to be baked again
    _causes: list[str] = dataclasses.field(default_factory=list)  # why that bake may differ

    def _is_whole(self, stored: StoredFile) -> bool:
        with suppress(StoreError):
            files.verify(self.folder, stored)
            return True
        return False

    def _damaged(self, manifest: Manifest) -> list[str]:
        return [stored.file for stored in named_files(manifest) if not self._is_whole(stored)]

    def _forms(self, wanted: Manifest) -> Iterator[Manifest]:
        """A revision on its own files, and then on each earlier one's with the commits since."""
        yield wanted
        known = {number: one for number, one in intact_commits(self.folder, 0).items() if number <= wanted.revision}
        for base in (one for one in intact_manifests(self.folder) if one.revision < wanted.base.revision):
            reached = with_following_commits(base, known)
            if (reached.revision, reached.fingerprint()) == (wanted.revision, wanted.fingerprint()):
                yield reached

    def _bake(self, wanted: Manifest, more: Sequence[Window] = ()) -> Manifest:
        """Bake a revision's regions, and those that `more` windows touch, from its recipe and its kept inputs."""
        areas = [*Coverage.of(wanted).windows, *(area for area in more if min(area.shape))]
        if wanted.keeps_land and (gone := set(self._damaged(wanted)) & _land_files(wanted)):
            raise CannotRebuild(f"{min(gone)} is part of the land that it keeps, which its recipe may not give again")
        lost, recorded = restore_inputs(self.folder, wanted)[1], wanted.provenance
        with recipe_with_kept_inputs(self.folder, wanted) as keys:
            try:
                recipe = SizedRecipe.model_validate(keys | {"exports": []}, context=STORED)
                land_of = wanted if wanted.keeps_land else None
                plan = make_plan(recipe, self.folder, steps=self.steps, areas=areas, land_of=land_of)
            except (InputError, ValidationError) as error:
                cause = to_input_error(error, "recipe", SizedRecipe) if isinstance(error, ValidationError) else error
                raise CannotRebuild(f"its recipe cannot be baked again: {cause}") from None
            absent = [name for name in (recorded.steps if recorded else ()) if name not in plan.keys.own]
            if absent := absent or [f"that wrote {name}" for name in wanted.layers if name not in plan.layers]:
                raise CannotRebuild(
                    f"it was baked with the Python step {absent[0]}, which `worldbake.repair(world, steps=[...])` takes"
                )
            self._causes = [f"its copy of {name} is lost" for name in lost]
            self._causes += differences(recorded, plan) if recorded else ["the release that baked it kept no inputs"]
            stages = {name: stage for name, stage in plan.stages.items() if not stage.publishes}
            check_capacity(plan := dataclasses.replace(plan, stages=stages, prepare=None))
            precompile()
            run_locally(plan, affordable_workers(plan, None), self.listener)
            self.baked = baked_manifest(plan)
        return self.baked

    def _mismatch(self, what: str) -> CannotRebuild:
        return CannotRebuild(what + (f" ({'; '.join(self._causes)})" if self._causes else ""))

    def _prove_baked(self, wanted: Manifest, baked: Manifest, names: Collection[str]) -> None:
        """Check that a new bake has the rivers of the revision's own, and its recorded values in some regions."""
        if baked.palette[: len(wanted.palette)] != wanted.palette or not {*baked.layers} >= {*wanted.layers}:
            raise self._mismatch("a new bake does not give the same blocks and layers")
        recorded = wanted.provenance.regions if wanted.provenance else {}
        for region in (region for region in baked.regions if region_name(region) in names and recorded):
            if recorded.get(region_name(region)) != hash_values(self.folder, region, wanted.layers):
                raise self._mismatch(f"a new bake does not give the same ground at x={region.x}, z={region.z}")
        if baked.network != wanted.network and bool(baked.land) == bool(wanted.land):  # or one has no streams
            raise self._mismatch("a new bake does not give the same rivers")

    def _prove_intact_regions(self, wanted: Manifest, replayed: Manifest, damaged: Collection[str]) -> None:
        if lost := edit_log.count_spells(wanted.log) - edit_log.count_spells(replayed.log):
            raise CannotRebuild(f"{lost:,} of its spells of weather are not in its log")
        # Earlier releases updated fewer maps after an edit.
        layers = VOXELS if edit_log.edit_counts(wanted.log)["edits"] and not wanted.provenance else wanted.layers
        for old, new in zip(wanted.regions, replayed.regions, strict=True):
            if region_name(old) in damaged or old == new:
                continue
            if hash_values(self.folder, old, layers) != hash_values(self.folder, new, layers):
                raise self._mismatch(f"a new bake does not give the same region at x={old.x}, z={old.z}")

    def _matches_preview(self, manifest: Manifest) -> bool | None:
        """Whether a revision looks exactly as `preview.png` does. None if that is stale, missing or damaged."""
        try:
            stored = np.asarray(PIL.Image.open(io.BytesIO(files.read(self.folder / PREVIEW))))
        except (StoreError, OSError, SyntaxError):  # Pillow calls some damage a SyntaxError
            return None
        with World(self.folder, manifest) as world:
            drawn = np.asarray(PIL.Image.open(io.BytesIO(render_png(world, longest=PREVIEW_SIDE))))
        return None if is_stale(self.folder) else np.array_equal(stored, drawn)

    def _require_whole(self, manifest: Manifest) -> Manifest:
        if damaged := self._damaged(manifest):
            raise self._mismatch(f"a new bake does not give the same {damaged[0]}")
        return manifest

    def as_baked(self, wanted: Manifest, more: Sequence[Window] = ()) -> Manifest:
        """A revision's bake, before any edit or spell, grown to cover `more` windows."""
        if not wanted.provenance:
            raise CannotRebuild("no revision as baked is kept, and the release that baked it did not record its ground")
        baked = self._bake(wanted, more)
        self._prove_baked(wanted, baked, wanted.provenance.regions)
        hashes = {region_name(region): hash_values(self.folder, region, baked.layers) for region in baked.regions}
        provenance = wanted.provenance.model_copy(update={"regions": hashes | wanted.provenance.regions})
        return self._require_whole(_without_changes(wanted, baked).copy_with(None, provenance=provenance))

    def with_whole_files(self, wanted: Manifest, entries: Sequence[edit_log.Entry]) -> Manifest:
        """A revision whose log starts `entries`, on undamaged files: itself, if its own are or become so."""
        for form in self._forms(wanted):
            if not self._damaged(form):
                return form
        baked = self._bake(wanted)
        if not self._damaged(wanted):  # the bake has written them again, under the hashes that they had
            return wanted
        base = form.base  # the earliest, since commits are exact and a replay may not be
        damaged, count = {region_name(one) for one in base.regions if not self._is_whole(one)}, entry_count(base.log)
        self._prove_baked(base, baked, damaged)
        history, guessed = entries[:count], 0
        if not base.provenance:
            history, guessed = with_unlogged_spells(self.folder, LatestRevision(base, [], Head.of(base), True), history)
        replayed = replay_log(self.folder, self._require_whole(_without_changes(base, baked)), history)
        if not all(history):  # the loss of some has been accepted
            replayed = replay_log(self.folder, replayed, entries[: entry_count(wanted.log)], count)
            rebuilt = self._require_whole(self._with_packed_files(self._with_replayed_regions(wanted, replayed), baked))
            if not base.provenance:
                self._prove_unrecorded(rebuilt, replayed, vouched=False)
            return rebuilt
        self._prove_intact_regions(base, replayed, damaged)
        pairs = zip(base.regions, replayed.regions, strict=True)
        rebuilt = base.copy_with(None, regions=tuple(new if region_name(old) in damaged else old for old, new in pairs))
        rebuilt = with_commits(
            self._with_packed_files(rebuilt, baked), form.uncompacted.commits if form.uncompacted else ()
        )
        if rebuilt.journal and not self._is_whole(rebuilt.journal):  # replaying its commit writes it again
            replay_log(self.folder, replayed, entries[: entry_count(rebuilt.log)], count)
        self._require_whole(rebuilt)
        if not base.provenance:
            vouched = len(damaged) < len(base.regions) and not guessed
            self._prove_unrecorded(rebuilt, replayed, vouched)
        return rebuilt

    def _with_packed_files(self, revision: Manifest, baked: Manifest) -> Manifest:
        """A compacted revision with a new bake's `PACKED_FIELDS`, if any of their files is damaged."""
        damaged = self._damaged(revision)
        if damaged and damaged != self._damaged(revision.copy_with(None, **dict.fromkeys(PACKED_FIELDS))):
            return revision.copy_with(None, **{name: getattr(baked, name) for name in PACKED_FIELDS})
        return revision

    def _with_replayed_regions(self, wanted: Manifest, replayed: Manifest) -> Manifest:
        """A revision whose damaged regions lack some edits. Its contents are new, so it is no longer its commit's."""
        intact = [self._is_whole(region) for region in wanted.regions]

        def mixed(own: Manifest) -> Manifest:
            choices = zip(intact, own.regions, replayed.regions, strict=True)
            return own.copy_with(None, regions=tuple(old if whole else new for whole, old, new in choices))

        pending = wanted.uncompacted.commits if wanted.uncompacted else ()
        rebuilt = mixed(flatten(self.folder, with_commits(mixed(wanted.base), pending)))
        keeps_journal = any(intact) and (not wanted.journal or self._is_whole(wanted.journal))
        span = [one.summary[name] for one in (wanted, replayed) for name in HEIGHT_FIGURES]
        summary = wanted.summary | {"lowest": min(span), "highest": max(span)}
        journal = wanted.journal if keeps_journal else replayed.journal
        return rebuilt.copy_with(None, commit=None, journal=journal, summary=summary)

    def _prove_unrecorded(self, rebuilt: Manifest, replayed: Manifest, vouched: bool) -> None:
        """Check a world without provenance by its figures, and by its preview unless intact regions have `vouched`.

        A preview of edits may differ with the release that drew it, so there a difference proves nothing.
        """
        matches = self._matches_preview(rebuilt)
        differs = matches is False and not edit_log.edit_counts(rebuilt.log)["edits"]
        names = BAKED_FIGURES + (() if edit_log.edit_counts(rebuilt.base.log)["edits"] else HEIGHT_FIGURES)
        figures = [[one.summary.get(name) for name in names] for one in (rebuilt.base, replayed)]
        if differs or figures[0] != figures[1] or not (vouched or matches):
            raise self._mismatch("a new bake cannot be shown to give the same ground")


def _land_files(revision: Manifest) -> set[str]:
    return {stored.file for stored in revision.landscape.files} if revision.landscape else set()


def _without_changes(revision: Manifest, baked: Manifest) -> Manifest:
    taken = {name: getattr(baked, name) for name in ("regions", "journal", "summary", "network", *PACKED_FIELDS)}
    return revision.copy_with(None, log=(), edit_log=None, commit=None, **taken)
