"""The errors that users see. Each message is complete without a traceback."""


class WorldbakeError(Exception):
    """Base of every error that worldbake raises on purpose."""


class InputError(WorldbakeError, ValueError):
    """A recipe, an elevation file or an argument cannot be used."""


class NotBakedError(InputError):
    """Cells were asked for that lie inside the world, in a region that has not been baked yet.

    `wanted` is the x, z, width and depth that were asked for, and `missing` the first part of them that is not baked.
    """

    def __init__(self, missing: tuple[int, int, int, int], wanted: tuple[int, int, int, int]) -> None:
        super().__init__(missing, wanted)
        self.missing, self.wanted = missing, wanted

    def __str__(self) -> str:
        return (
            f"the land at x={self.missing[0]}, z={self.missing[1]} is not baked yet. "
            f"Bake it with `worldbake grow WORLD --area {','.join(map(str, self.wanted))}`."
        )


class Unreadable(Exception):
    """Data that is damaged, or in a format that we do not know. Whoever catches it names the file."""


class StoreError(WorldbakeError):
    """A world's file is missing or damaged, or cannot be written."""


class UnavailableError(WorldbakeError):
    """An object store or a database is temporarily unreachable. Unlike `StoreError`, this implies no damage."""
