"""A spell of weather as a job."""

from typing import Any, ClassVar

from pydantic import ConfigDict

from worldbake_flows.jobs.context import JobContext
from worldbake_flows.jobs.errors import NotFoundError
from worldbake_flows.kinds import JobRequest
from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.bake.weather import Spell, SpellPass
from worldbake_pipeline.base.cores import usable_cores
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format.manifest import MANIFEST_FILE, RegionFile
from worldbake_pipeline.store.history.compaction import compact_current


class WeatherRequest(JobRequest, Spell):
    """Run a spell of rain or sun on a world, and publish it as a new revision."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"world": "island", "sky": "rain", "steps": 8}]})

    kind: ClassVar[str] = "weather"
    collection: ClassVar[str] = "spells"

    def check(self, settings: ServiceSettings) -> None:
        if not files.exists(settings.worlds / self.world / MANIFEST_FILE):
            raise NotFoundError(f"There is no world called {self.world}.")

    def run(self, context: JobContext) -> dict[str, Any]:
        from prefect import task
        from prefect.cache_policies import NO_CACHE
        from prefect.task_runners import ThreadPoolTaskRunner

        self.check(context.settings)
        with context.writing():
            manifest = compact_current(context.world)
            if any(entry.get("job") == context.id for entry in manifest.log):  # killed just after publishing
                return {"revision": manifest.revision}
            spell_pass, regions = SpellPass(context.world, manifest, self), list[RegionFile]()

            @task(name="weather", task_run_name="region {region.x},{region.z}", retries=2, cache_policy=NO_CACHE)
            def weather(region: RegionFile) -> RegionFile:
                return spell_pass.weather(region)

            with ThreadPoolTaskRunner[Any](context.settings.workers or usable_cores()) as threads:
                for future in [threads.submit(weather, {"region": region}) for region in manifest.regions]:
                    regions.append(future.result())
                    context.progress("weather", len(regions), len(manifest.regions))
            context.publishing()
            return {"revision": spell_pass.publish(regions, context.id)}
