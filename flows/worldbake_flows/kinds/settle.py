"""A settlement pass as a job."""

import dataclasses
from typing import Any, ClassVar

from pydantic import ConfigDict, Field

from worldbake_flows.jobs.context import JobContext
from worldbake_flows.kinds import JobRequest
from worldbake_pipeline.edits.passes import MAX_TICKS, run_pass


class SettleRequest(JobRequest):
    """Settle a world's fluids from its journal. The result lists the changed chunks, and says if it is at rest."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"world": "island"}]})

    kind: ClassVar[str] = "settle"
    collection: ClassVar[str] = "settlements"

    ticks: int | None = Field(
        None, ge=0, le=MAX_TICKS, strict=True, description="Stop after this many ticks, and save the journal."
    )
    search: bool = Field(True, description="If there is no journal, read the whole world for cells not at rest.")

    def run(self, context: JobContext) -> dict[str, Any]:
        self.check(context.settings)
        with context.writing() as folder:
            context.progress("settle", 0, 1)
            done = run_pass(folder, (), self.ticks, search=self.search, before_saving=context.publishing)
        context.progress("settle", 1, 1)
        return dataclasses.asdict(done)
