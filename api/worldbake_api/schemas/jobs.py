"""Each kind of job, with its own request and result. Jobs are stored and served as plain JSON."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from worldbake_flows.jobs.store import Job
from worldbake_flows.kinds import JobRequest, kinds
from worldbake_pipeline.edits.editor import Settlement


class BakeResult(BaseModel):
    revision: int
    replay: dict[str, Any] = Field({}, description="With `keep_changes`: the edits and spells replayed.")
    assumptions: list[str] = Field([], description="What was assumed about an elevation file.")
    warnings: list[str] = []
    exports: list[str] = Field([], description="The names of the exports that the recipe lists.")


class ExportResult(BaseModel):
    revision: int
    bytes: int
    download: str = Field(description="The URL path of the ZIP file.")


class GrowResult(BaseModel):
    revision: int
    regions: int = Field(description="How many were left to bake when it started.")


class WeatherResult(BaseModel):
    revision: int


RESULTS: dict[str, Any] = {
    "bake": BakeResult,
    "export": ExportResult,
    "grow": GrowResult,
    "settle": Settlement,
    "weather": WeatherResult,
}


def _job_model(kind: Any, request: type[JobRequest]) -> type[Job]:
    all_required = ConfigDict(json_schema_extra={"required": list(Job.model_fields)}, defer_build=True)
    fields: dict[str, Any] = {"kind": Literal[kind], "request": request, "result": RESULTS.get(kind, dict) | None}
    return create_model(f"{kind.title()}Job", __base__=Job, __config__=all_required, **fields)


JOB_MODELS = {kind: _job_model(kind, request) for kind, request in kinds().items()}
