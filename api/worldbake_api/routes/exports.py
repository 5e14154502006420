"""Downloads: the ZIP file of an export job, and the exports that a world's recipe lists."""

from typing import Annotated

from fastapi import APIRouter, Path
from fastapi.responses import FileResponse, Response, StreamingResponse
from pydantic import BaseModel

from worldbake_api.caching import binary_response
from worldbake_api.routes.jobs import find_job
from worldbake_api.snapshots import Jobs, Settings, WorldName, Worlds
from worldbake_flows.jobs.errors import ConflictError, NotFoundError
from worldbake_flows.jobs.uploads import local_copy
from worldbake_flows.kinds.export import KEPT_DOWNLOADS, ExportRequest
from worldbake_pipeline.export.common.archive import stream_zip
from worldbake_pipeline.export.recipe_exports import EXPORTS, written_exports

router = APIRouter(prefix="/v1", tags=["exports"])

ZIP = "application/zip"
PathSegment = Annotated[str, Path(max_length=255)]


class ListedExport(BaseModel):
    name: str
    format: str
    revision: int


class ExportList(BaseModel):
    exports: list[ListedExport]


@router.get("/exports/{id}/download", response_class=Response, responses=binary_response(ZIP))
def download_export(job_store: Jobs, settings: Settings, id: PathSegment) -> Response:
    """Download a completed export job's ZIP file. A `Range` header resumes it."""
    job = find_job(job_store, id, ExportRequest.kind)
    if job.state != "completed":
        raise ConflictError(f"id: job {id} is {job.state}, and has nothing to download")
    if not (path := local_copy(settings, settings.download(job.id))):
        raise NotFoundError(f"id: only the newest {KEPT_DOWNLOADS} downloads are kept. Export the world again.")
    name = f"{job.world}-{job.request['format']}-r{(job.result or {}).get('revision')}.zip"
    return FileResponse(path, media_type=ZIP, filename=name)


@router.get("/worlds/{world}/exports")
def list_world_exports(worlds: Worlds, world: WorldName) -> ExportList:
    """List the exports in a world's folder. Each was written after a bake, from the revision that it names."""
    found = written_exports(worlds.folder(world)).items()
    return ExportList(exports=[ListedExport.model_validate(sidecar | {"name": name}) for name, sidecar in found])


@router.get("/worlds/{world}/exports/{name}", response_class=Response, responses=binary_response(ZIP))
def download_world_export(worlds: Worlds, world: WorldName, name: PathSegment) -> Response:
    """Download one of a world's exports as a ZIP file."""
    if not (sidecar := written_exports(folder := worlds.folder(world)).get(name)):
        raise NotFoundError(f"name: {world} has no export called {name}")
    revision = ListedExport.model_validate(sidecar | {"name": name}).revision
    headers = {"Content-Disposition": f'attachment; filename="{name}-r{revision}.zip"', "Cache-Control": "no-store"}
    return StreamingResponse(stream_zip(folder / EXPORTS / name, name), headers=headers, media_type=ZIP)
