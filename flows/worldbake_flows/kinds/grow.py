"""Growing a partly baked world, as a job."""

import math
from typing import Any, ClassVar

from pydantic import ConfigDict, Field

from worldbake_flows.jobs.admission import check_growth_cost
from worldbake_flows.jobs.context import JobContext
from worldbake_flows.jobs.growth_limits import bytes_per_cell, check_disk, count_cells, unbaked_regions, world_bytes
from worldbake_flows.kinds import JobRequest
from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.bake.areas import area_window
from worldbake_pipeline.bake.growth import Grower
from worldbake_pipeline.bake.runner import Progress
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.places import Area
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.reading.coverage import Coverage


class GrowRequest(JobRequest):
    """Bake more of a partly baked world. It keeps its edits, and can be read and edited meanwhile."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"world": "island", "area": [0, 0, 8192, 8192]}]})

    kind: ClassVar[str] = "grow"
    collection: ClassVar[str] = "growths"

    area: Area = Field(description="Cells: x, z, width and depth; or all, or spawn.")
    max_regions: int | None = Field(
        None, ge=1, le=10**9, strict=True, description="Bake at most this many, nearest to the spawn first."
    )

    def _admitted_regions(self, settings: ServiceSettings) -> list[Window]:
        super().check(settings)
        manifest = read_manifest(folder := settings.worlds / self.world)
        regions = unbaked_regions(Coverage.of(manifest), area_window(self.area, manifest.window, manifest.spawn))
        if self.max_regions:
            spawn = manifest.spawn or (0, 0)
            regions.sort(key=lambda one: math.dist(spawn, (one.x + one.width / 2, one.z + one.depth / 2)))
            del regions[self.max_regions :]
        if (cells := count_cells(regions)) > settings.max_cells:
            raise InputError(
                f"area: its unbaked regions have {cells:,} cells, over the limit of {settings.max_cells:,}. "
                "Ask for less, or set max_regions."
            )
        if regions:
            check_growth_cost(settings, manifest, cells)
            check_disk(settings, self.world, world_bytes(folder), cells * bytes_per_cell(manifest))
        return regions

    def check(self, settings: ServiceSettings) -> None:
        self._admitted_regions(settings)

    def run(self, context: JobContext) -> dict[str, Any]:
        def report(progress: Progress) -> None:
            if progress.stage == "publish" and not progress.done:
                context.publishing()
            context.progress(*progress)

        regions = self._admitted_regions(context.settings)
        with Grower(context.world) as grower:
            manifest = grower.grow(regions, context.settings.workers, report, context.writing)
        return {"revision": manifest.revision, "regions": len(regions)}
