"""The files that recipes may name, and the presets."""

import filecmp
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from worldbake_api.guard import UPLOAD
from worldbake_api.snapshots import Jobs, NewName, Settings
from worldbake_flows.jobs.errors import ConflictError, NotFoundError
from worldbake_flows.jobs.schedules import ScheduleStore
from worldbake_flows.jobs.uploads import check_content, check_name, local_copy, named_files, upload_path
from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.base import documents
from worldbake_pipeline.base.bundled import presets
from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.store import files

router = APIRouter(prefix="/v1", tags=["recipes"])

ABANDONED_SECONDS = 86_400
FILE_BODY = {
    "required": True,
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}


class Upload(BaseModel):
    name: str = Field(examples=["N44W072.hgt"])
    bytes: int


class UploadList(BaseModel):
    uploads: list[Upload]


class Preset(BaseModel):
    name: str = Field(examples=["island"])
    recipe: dict[str, Any]


class PresetList(BaseModel):
    presets: list[Preset]


@router.get("/presets")
def list_presets() -> PresetList:
    """List the presets that a bake may name, with their keys."""
    return PresetList(presets=[Preset(name=name, recipe=documents.read(path)) for name, path in presets().items()])


def _describe(settings: ServiceSettings, name: str) -> Upload:
    if not (stamp := files.stamp_of(upload_path(settings, name))):
        raise NotFoundError(f"upload: there is none called {name}")
    return Upload(name=name, bytes=stamp[2])


@router.get("/uploads")
def list_uploads(settings: Settings) -> UploadList:
    """List the uploads, which a recipe's `file` keys may name."""
    stamps = {name: files.stamp_of(upload_path(settings, name)) for name in files.names(settings.uploads, r"[^.].*")}
    return UploadList(uploads=[Upload(name=name, bytes=stamp[2]) for name, stamp in sorted(stamps.items()) if stamp])


@router.get("/uploads/{name}")
def get_upload(settings: Settings, name: NewName) -> Upload:
    """Get an upload's size."""
    return _describe(settings, name)


def _remove_abandoned(folder: Path) -> None:
    """Delete the partial uploads that a killed service left."""
    for staging in folder.glob(".*"):
        with suppress(FileNotFoundError):
            if time.time() - staging.stat().st_mtime > ABANDONED_SECONDS:
                shutil.rmtree(staging, ignore_errors=True)


def _store(settings: ServiceSettings, received: Path) -> bool:
    """Check and store a received file. False if the same one was there already."""
    check_content(settings, received)
    if files.add_in_own_folder(path := upload_path(settings, received.name), received):
        return True
    if not ((there := local_copy(settings, path)) and filecmp.cmp(received, there, shallow=False)):
        raise ConflictError(f"upload: {path.name} exists with other contents. Delete it, or rename yours.")
    return False


@router.put(
    "/uploads/{name}",
    status_code=201,
    responses={200: {"model": Upload, "description": "The same file was there already."}},
    openapi_extra=UPLOAD | {"requestBody": FILE_BODY},
)
async def put_upload(request: Request, response: Response, settings: Settings, name: NewName) -> Upload:
    """Upload a file. It never changes, so a queued job bakes what was checked."""
    await run_in_threadpool(check_name, name)
    try:
        (folder := settings.data / "uploads").mkdir(exist_ok=True)
        await run_in_threadpool(_remove_abandoned, folder)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".") as staging:
            received = Path(staging, name, name)
            received.parent.mkdir()
            with received.open("wb") as file:
                async for part in request.stream():
                    await run_in_threadpool(file.write, part)
                file.flush()
                await run_in_threadpool(os.fsync, file.fileno())
            response.status_code = 201 if await run_in_threadpool(_store, settings, received) else 200
    except OSError as error:
        raise StoreError(f"{name}: cannot be stored: {error.strerror}") from None
    return await run_in_threadpool(_describe, settings, name)


@router.delete("/uploads/{name}", status_code=204)
def delete_upload(job_store: Jobs, name: NewName) -> None:
    """Delete an upload that no schedule or unfinished job names. Worlds that were baked from it stay whole."""
    _describe(job_store.settings, name)
    users = {f"job {job.id}": job.request for job in job_store.unfinished()}
    users |= {f"schedule {schedule.name}": schedule.job for schedule in ScheduleStore(job_store).all().values()}
    for user, document in users.items():
        if name in named_files(document):
            raise ConflictError(f"upload: {user} needs {name}")
    files.remove(path := upload_path(job_store.settings, name))
    files.remove_folder(path.parent)
