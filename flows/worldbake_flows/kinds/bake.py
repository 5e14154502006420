"""A bake as a job."""

import re
from typing import Any, ClassVar, Literal, Self

from pydantic import ConfigDict, Field

from worldbake_flows.jobs.admission import load_client_recipe
from worldbake_flows.jobs.context import JobContext
from worldbake_flows.jobs.errors import ConflictError
from worldbake_flows.kinds import JobRequest
from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.bake.keeping.choice import land_to_keep
from worldbake_pipeline.bake.limits import affordable_workers, check_capacity
from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.runner import Progress, check_change_options, with_edit_replay
from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.edits.moved_ground import MovedEdits
from worldbake_pipeline.recipe.places import Area
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.history.recovery import refuse_to_lose_changes

Runner = Literal["local", "dask"]


class BakeRequest(JobRequest):
    """Bake a world, or bake it again. Readers get the old revision until the new one is whole."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"world": "island", "recipe": "island", "set": {"seed": 7, "size": 512}}]}
    )

    kind: ClassVar[str] = "bake"
    collection: ClassVar[str] = "bakes"

    recipe: str | dict[str, Any] = Field("island", description="A preset's name, or a recipe's keys.")
    set: dict[str, Any] = Field({}, description="Keys, nested or dotted, that override the recipe's.")
    discard_changes: bool = Field(False, description="Drop the edits and weather made since the last bake.")
    keep_changes: bool = Field(False, description="Replay the world's edits and weather on the new bake.")
    moved_edits: MovedEdits | None = Field(
        None,
        description="With `keep_changes`, where the ground has moved under edits: carry the builds with it, or leave "
        "them at their coordinates. Unset: the job fails, and publishes nothing.",
    )
    runner: Runner = Field(
        "local", description="With dask, the regions are baked on the cluster at the worker's DASK_SCHEDULER_ADDRESS."
    )
    area: Area | None = Field(
        None,
        description="Plan the whole world, and bake only these cells: x, z, width and depth; or spawn, or all. "
        "Unset: the recipe's.",
    )
    keep_land: bool | None = Field(
        None,
        description="Bake on the world's stored landscape and large rivers, whichever release made them; or if false, "
        "make them anew. Unset: as its last bake did.",
    )

    def _plan(self, settings: ServiceSettings, stored: bool = False) -> Plan:
        check_change_options(self.keep_changes, self.discard_changes, self.moved_edits)
        folder, overrides = settings.worlds / self.world, self.set | ({"area": self.area} if self.area else {})
        recipe = load_client_recipe(settings, self.recipe, overrides, stored, folder)
        try:
            land_of = land_to_keep(folder, recipe, self.keep_land)
        except (InputError, StoreError) as error:
            message = str(error).replace(str(folder), self.world).replace("pass --new-land", "set keep_land to false")
            raise ConflictError(message) from None
        plan = make_plan(recipe, folder, self.discard_changes, land_of=land_of)
        check_capacity(plan)
        try:
            if self.keep_changes:
                return with_edit_replay(plan, self.moved_edits)
            if not self.discard_changes:
                refuse_to_lose_changes(plan.folder)
        except InputError as error:
            raise ConflictError(re.sub(r"(?<=[Pp]ass) --(\w+)-changes", r" \1_changes", str(error))) from None
        return plan

    def check(self, settings: ServiceSettings) -> None:
        affordable_workers(self._plan(settings), settings.workers)

    def with_seed(self, seed: int) -> Self:
        others = {key: value for key, value in self.set.items() if key.strip().lower() != "seed"}
        return self.model_copy(update={"set": others | {"seed": seed}})

    def run(self, context: JobContext) -> dict[str, Any]:
        from worldbake_flows.prefect.tasks import bake_as_tasks, open_executor

        def report(progress: Progress) -> None:
            if not progress.done and progress.stage in publishing:
                context.publishing()
            context.progress(*progress)

        plan = self._plan(context.settings, stored=True)
        publishing = [name for name, stage in plan.stages.items() if stage.publishes]
        workers = affordable_workers(plan, context.settings.workers)
        with context.writing(), open_executor(plan, workers, self.runner == "dask") as executor:
            try:
                bake_as_tasks(plan, executor, report)
            except InputError as error:
                raise InputError(str(error).replace("--moved-edits", "moved_edits")) from None
            manifest = read_manifest(plan.folder)
        details = {
            "replay": manifest.replay,
            "assumptions": manifest.summary.get("assumptions"),
            "warnings": manifest.summary.get("warnings"),
            "exports": [export.folder_name for export in plan.recipe.exports],
        }
        return {"revision": manifest.revision} | {key: value for key, value in details.items() if value}
