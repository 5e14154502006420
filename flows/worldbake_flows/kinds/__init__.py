"""The kinds of job. Each module here defines a subclass of `JobRequest`, which gets routes and can be scheduled.

The API imports these modules as it starts, so they import Prefect only where they use it.
"""

import functools
import importlib
import json
import pkgutil
import re
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from worldbake_flows.jobs.context import JobContext
from worldbake_flows.jobs.errors import NotFoundError
from worldbake_flows.settings import Name, ServiceSettings
from worldbake_pipeline.base import documents
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format.manifest import MANIFEST_FILE


class JobRequest(BaseModel):
    """The body that submits a job. It is stored, so a later release must go on accepting it."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    kind: ClassVar[str]  # its name in a schedule, and the name of its Prefect flow
    collection: ClassVar[str]  # its routes are under /v1/<collection>
    writes: ClassVar[bool] = True  # whether it publishes revisions, so that the retention rule applies after it

    world: Name = Field(description="The world's name: letters, digits, dots, dashes and underscores.")

    @model_validator(mode="before")
    @classmethod
    def _storable(cls, data: Any) -> Any:
        """Reject what a JSON parser accepts but the database or Prefect cannot store unchanged."""
        tidied = documents.normalize_document(data, "request")
        try:
            (text := json.dumps(tidied, allow_nan=False, ensure_ascii=False, default=str)).encode()
        except ValueError:
            raise ValueError("holds NaN, an infinite number, or text that is not valid Unicode") from None
        if found := re.search(r'[{ ]"(\$ref|__prefect_kind)": ', text):  # Prefect would interpret these keys
            raise ValueError(f"has a key called {found[1]}, which a job cannot have")
        return data

    def matches(self, stored: dict[str, Any]) -> bool:
        """Whether a stored request asks for the same. A key that it lacks matches its default, or an empty value."""
        old, new = (request.model_dump(mode="json") for request in (self.model_validate(stored), self))
        return all(old.get(key) == new.get(key) or not (key in stored or new.get(key)) for key in old | new)

    def check(self, settings: ServiceSettings) -> None:
        """Reject a request that is sure to fail, before it is queued. It must be quick."""
        if not files.exists(settings.worlds / self.world / MANIFEST_FILE):
            raise NotFoundError(f"world: there is none called {self.world}")

    def with_seed(self, seed: int) -> Self:
        """The same request with another seed, for a schedule that wants a fresh one for each run."""
        raise InputError(f"fresh_seed: a job of the kind {self.kind} has no seed")

    def run(self, context: JobContext) -> dict[str, Any]:
        """The body of the flow; it returns the job's `result`. It may be killed at any moment, and then run again."""
        raise NotImplementedError


@functools.cache
def kinds() -> dict[str, type[JobRequest]]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return {request.kind: request for request in JobRequest.__subclasses__()}
