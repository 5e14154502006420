"""A spell of weather as a job."""

from typing import Any, ClassVar

from pydantic import ConfigDict

from worldbake_flows.jobs.context import JobContext
from worldbake_flows.kinds import JobRequest
from worldbake_pipeline.bake.runner import Progress
from worldbake_pipeline.bake.weather import WEATHER, Spell, spell_plan
from worldbake_pipeline.base.cores import usable_cores
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.history.compaction import compact_current


class WeatherRequest(JobRequest, Spell):
    """Run a spell of rain or sun on a world, and publish it as a new revision."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"world": "island", "sky": "rain", "steps": 8}]})

    kind: ClassVar[str] = "weather"
    collection: ClassVar[str] = "spells"

    def run(self, context: JobContext) -> dict[str, Any]:
        from worldbake_flows.dask.executor import local_executor
        from worldbake_flows.prefect.tasks import run_as_tasks

        def report(progress: Progress) -> None:
            if progress.stage == WEATHER:
                context.progress(*progress)
            elif not progress.done:
                context.publishing()

        self.check(context.settings)
        with context.writing():
            manifest = compact_current(context.world)
            if any(entry.get("job") == context.id for entry in manifest.log):  # killed just after publishing
                return {"revision": manifest.revision}
            with (
                spell_plan(context.world, manifest, self, context.id) as plan,
                local_executor(plan, context.settings.workers or usable_cores()) as executor,
            ):
                run_as_tasks(plan, executor, report)
            return {"revision": read_manifest(context.world).revision}
