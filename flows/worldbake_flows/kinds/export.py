"""An export as a job, which leaves a ZIP file to download."""

import shutil
import time
from pathlib import Path
from typing import Any, ClassVar

from pydantic import ConfigDict

from worldbake_flows.context import JobContext
from worldbake_flows.kinds import JobRequest
from worldbake_flows.refusals import NotFoundError
from worldbake_flows.settings import ServiceSettings
from worldbake_flows.uploads import with_uploads
from worldbake_pipeline.export.archive import zipped
from worldbake_pipeline.export.writing import export_settings, export_window, write_export
from worldbake_pipeline.recipe.exports import ExportOptions
from worldbake_pipeline.store.manifest import NAME, read_manifest
from worldbake_pipeline.store.world import open_world

ARCHIVE = "export.zip"
KEPT_DOWNLOADS = 16  # a schedule would otherwise fill the disk


def _drop_old_downloads(jobs: Path) -> None:
    found = []
    for path in jobs.glob(f"*/{ARCHIVE}"):
        try:
            found.append((path.stat().st_mtime, path))
        except FileNotFoundError:
            continue  # another job has just dropped it
    for _, path in sorted(found)[:-KEPT_DOWNLOADS]:
        path.unlink(missing_ok=True)


class ExportRequest(JobRequest, ExportOptions):
    """Export a world's current revision. The finished job's `result.download` is the URL of a ZIP file."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"world": "island", "format": "luanti"}]})

    kind: ClassVar[str] = "export"
    collection: ClassVar[str] = "exports"
    writes: ClassVar[bool] = False

    def _options(self, settings: ServiceSettings) -> ExportOptions:
        return export_settings(with_uploads(settings, self.model_dump(mode="json", exclude={"world"}), "request"))

    def check(self, settings: ServiceSettings) -> None:
        options = self._options(settings)
        if not (settings.worlds / self.world / NAME).exists():
            raise NotFoundError(f"world: there is none called {self.world}")
        export_window(read_manifest(settings.worlds / self.world).size, options)

    def run(self, context: JobContext) -> dict[str, Any]:
        start, scratch = time.perf_counter(), context.folder / "scratch"

        def report(done: int, total: int) -> None:
            context.progress("export", done, total, seconds=time.perf_counter() - start)

        self.check(context.settings)
        try:
            with open_world(context.world) as world:
                folder = write_export(world, self._options(context.settings), scratch / self.format, report)
            with (scratch / ARCHIVE).open("wb") as file:
                file.writelines(zipped(folder, f"{self.world}-{self.format}"))
            size = (scratch / ARCHIVE).replace(context.folder / ARCHIVE).stat().st_size
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        _drop_old_downloads(context.folder.parent)
        return {"revision": world.revision, "bytes": size, "download": f"/v1/{self.collection}/{context.id}/download"}
