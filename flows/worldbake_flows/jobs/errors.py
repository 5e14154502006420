"""The service's request errors, other than bad input. The API's problems.py maps each to an HTTP status."""

from worldbake_pipeline.base.errors import WorldbakeError


class NotFoundError(WorldbakeError):
    """What a request names does not exist."""


class ConflictError(WorldbakeError):
    """The request is well formed, but the present state does not allow it."""


class QueueFullError(WorldbakeError):
    """Too much work is waiting, or has been asked for of late."""

    def __init__(self, message: str, retry_seconds: int = 10) -> None:
        super().__init__(message)
        self.retry_seconds = retry_seconds


class DiskFullError(WorldbakeError):
    """The request would take more of the disk than the service's limits allow."""
