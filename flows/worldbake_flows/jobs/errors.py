"""The service's request errors, other than bad input. The API's problems.py maps each to an HTTP status."""

from worldbake_pipeline.base.errors import WorldbakeError


class NotFoundError(WorldbakeError):
    """What a request names does not exist."""


class ConflictError(WorldbakeError):
    """The request is well formed, but the present state does not allow it."""


class QueueFullError(WorldbakeError):
    """Too many jobs are waiting."""
