"""The service's settings, which the API, the worker and each job share. All come from WORLDBAKE_* variables."""

import os
import re
import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from worldbake_pipeline.base.bundled import CONFIG
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.settings import CaseInsensitive
from worldbake_pipeline.base.validation import field_errors
from worldbake_pipeline.store.files.paths import LEASE_SECONDS, parse_location, parse_url

PREFIX = "WORLDBAKE_"
DEPLOYED_DATA = "WORLDBAKE_DEPLOYED_DATA"  # a deployment's data folder, for a worker that has none of its own
# The name of a world, a schedule or an upload: one path component on any system, and never a hidden one.
NAME_PATTERN = r"^[A-Za-z0-9]([A-Za-z0-9._-]{0,98}[A-Za-z0-9_-])?$"
Name = Annotated[str, Field(pattern=NAME_PATTERN, examples=["island"])]
WordList = Annotated[tuple[str, ...], NoDecode]


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    data: Path = Field(default_factory=lambda: Path(os.environ.get(DEPLOYED_DATA, "")))
    database_url: SecretStr | None = None
    store: str | None = None
    lease_seconds: float = Field(LEASE_SECONDS, ge=1, le=3600)
    webhook_hosts: WordList = ()
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    token: SecretStr | None = None
    private_reads: bool = False
    cors_origins: WordList = ()
    allowed_hosts: WordList = ()
    schedules: Path = CONFIG / "schedules.toml"
    concurrent_jobs: int = Field(1, ge=1, le=64)
    workers: int | None = Field(None, ge=1, le=1024)
    keep_revisions: int | None = Field(None, ge=2)
    prefect_port: int = Field(0, ge=0, le=65535)
    max_queue: int = Field(64, ge=1)
    max_body_bytes: int = Field(1 << 20, ge=1024)
    max_upload_bytes: int = Field(1 << 30, ge=1024)
    max_cells: int = Field(16_384**2, ge=256)
    max_work: float = Field(1.85e9, gt=0)
    max_grow_cells: int = Field(4096**2, ge=0)
    max_grow_rate: int = Field(16_384**2, ge=1)  # cells an hour
    max_world_bytes: float = Field(20e9, gt=0)
    min_free_bytes: float = Field(1e9, ge=0)
    stall_seconds: float = Field(30, gt=0, le=86_400)
    log_format: Annotated[Literal["auto", "json", "text"], CaseInsensitive] = "auto"
    log_reads: bool = False

    @field_validator("cors_origins", "allowed_hosts", "webhook_hosts", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        words = value.replace(",", " ").split() if isinstance(value, str) else value
        return tuple(word.lower().rstrip("/") for word in words)

    @field_validator("token", "database_url", "store", mode="before")
    @classmethod
    def _strip(cls, value: Any) -> Any:
        """A token that was read from a file often ends in a line break."""
        return value.strip() or None if isinstance(value, str) else value

    @field_validator("database_url")
    @classmethod
    def _postgresql(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.fullmatch(
            r"postgres(ql)?(\+\w+)?://(.*@)?([^:/]*|\[.*\])(:\d+)?([/?].*)?", url.get_secret_value()
        ):
            raise ValueError("must be postgresql://USER:PASSWORD@HOST/DATABASE, or unset for SQLite")
        return url

    @field_validator("store")
    @classmethod
    def _s3(cls, url: str | None) -> str | None:
        if url and not parse_url(url):
            raise ValueError("must be s3://BUCKET/PREFIX, or unset for the data folder")
        return url

    @field_validator("data", "schedules")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().resolve()

    @property
    def shared(self) -> Path:
        """Where worlds, uploads and downloads are."""
        return parse_location(self.store) if self.store else self.data

    @property
    def worlds(self) -> Path:
        return self.shared / "worlds"

    @property
    def uploads(self) -> Path:
        return self.shared / "uploads"

    @property
    def state(self) -> Path:
        """The folder of the service's own files: the job store, locks and the embedded Prefect server's database."""
        return self.data / "service"

    def job_folder(self, job_id: str) -> Path:
        """Where a job may leave files. They are deleted when the job leaves the history."""
        return self.state / "jobs" / job_id

    def download(self, job_id: str) -> Path:
        """An export job's ZIP file."""
        return (self.shared / "exports" / job_id if self.store else self.job_folder(job_id)) / "export.zip"

    def attempt_lock(self, worker: str) -> Path:
        return self.state / "workers" / f"{worker}.lock"

    def without_paths(self, message: str) -> str:
        """Strip the server's folders and the store's URL from a message for a client."""
        folders = self.data, self.shared, CONFIG.parent, self.schedules.parent, Path(tempfile.gettempdir())
        home = Path(os.path.expanduser("~"))  # noqa: PTH111  # Path.home raises for a user who has none
        names = {str(folder) for folder in (*folders, home) if folder.name}
        for name in sorted(names, key=len, reverse=True):
            message = re.sub(rf"(?<![\w./-]){re.escape(name)}[/\\]", "", message)
        return message


def load_settings(**given: Any) -> ServiceSettings:
    """Read the settings from the environment. Those of `given` that are not None override it."""
    try:
        settings = ServiceSettings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        # No value is repeated, since it may be the token.
        lines = (f"{PREFIX}{str(fault.path[0]).upper()}: {fault.cause}" for fault in field_errors(error, values=False))
        raise InputError("\n".join(lines)) from None
    if settings.private_reads and not settings.token:
        raise InputError(f"{PREFIX}PRIVATE_READS: needs {PREFIX}TOKEN to be set too")
    return settings
