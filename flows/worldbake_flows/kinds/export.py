"""An export as a job, which leaves a ZIP file to download."""

import shutil
import time
from pathlib import Path
from typing import Any, ClassVar

from pydantic import ConfigDict, Field

from worldbake_flows.jobs.context import JobContext
from worldbake_flows.jobs.errors import NotFoundError
from worldbake_flows.jobs.uploads import with_uploads
from worldbake_flows.kinds import JobRequest
from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.export.common.archive import stream_zip
from worldbake_pipeline.export.writing import check_layers, export_settings, export_window, write_export
from worldbake_pipeline.recipe.exports import ExportOptions
from worldbake_pipeline.store import files
from worldbake_pipeline.store.history.revisions import open_revision
from worldbake_pipeline.store.reading.world import World

KEPT_DOWNLOADS = 16  # a schedule would otherwise fill the disk


def _keep_download(archive: Path, path: Path) -> None:
    """Store a ZIP file for download, and delete the oldest ones."""
    files.send(path, archive)
    downloads = (path.parents[1] / job / path.name for job in files.names(path.parents[1], ".*"))
    found = sorted((stamp[1], one) for one in downloads if (stamp := files.stamp_of(one)))
    for _, old in found[:-KEPT_DOWNLOADS]:
        files.remove_unless_open(old)


class ExportRequest(JobRequest, ExportOptions):
    """Export a world. The finished job's `result.download` is the URL of a ZIP file."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"world": "island", "format": "luanti"}]})

    kind: ClassVar[str] = "export"
    collection: ClassVar[str] = "exports"
    writes: ClassVar[bool] = False

    revision: int | None = Field(None, ge=0, le=10**9 - 1, description="Unset: the current one.")

    def _open(self, settings: ServiceSettings) -> World:
        if not (world := open_revision(settings.worlds / self.world, self.revision)):
            raise NotFoundError(f"revision: {self.world} has no revision {self.revision}, or it has been pruned")
        return world

    def _options(self, settings: ServiceSettings) -> ExportOptions:
        return export_settings(
            with_uploads(settings, self.model_dump(mode="json", exclude={"world", "revision"}), "request")
        )

    def check(self, settings: ServiceSettings) -> None:
        options = self._options(settings)
        super().check(settings)
        with self._open(settings) as world:
            export_window(world.manifest, options)
            check_layers(world, options)

    def run(self, context: JobContext) -> dict[str, Any]:
        start, scratch = time.perf_counter(), context.folder / "scratch"

        def report(done: int, total: int) -> None:
            context.progress("export", done, total, seconds=time.perf_counter() - start)

        self.check(context.settings)
        try:
            with self._open(context.settings) as world:
                folder = write_export(world, self._options(context.settings), scratch / self.format, report)
            with (archive := scratch / "export.zip").open("wb") as file:
                file.writelines(stream_zip(folder, f"{self.world}-{self.format}"))
            size = archive.stat().st_size
            _keep_download(archive, context.settings.download(context.id))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        return {"revision": world.revision, "bytes": size, "download": f"/v1/{self.collection}/{context.id}/download"}
