"""The errors that users see. Each message is complete without a traceback."""


class WorldbakeError(Exception):
    """Base of every error that worldbake raises on purpose."""


class InputError(WorldbakeError, ValueError):
    """A recipe, an elevation file or an argument cannot be used."""


class NotBakedError(InputError):
    """Cells were asked for that lie inside the world, in a region that has not been baked yet."""


class StoreError(WorldbakeError):
    """A world's file is missing or damaged, or cannot be written."""


class UnavailableError(WorldbakeError):
    """An object store or a database is temporarily unreachable. Unlike `StoreError`, this implies no damage."""
