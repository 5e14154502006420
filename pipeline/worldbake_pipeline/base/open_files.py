"""Windows does not replace, move or delete a file that any process has open, nor move a folder that holds one.

A reader or a virus scanner usually has the file open for only a moment, so a retry is enough.
"""

import filecmp
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

OPEN_FILES_BLOCK = os.name == "nt"
RETRY_SECONDS, FIRST_PAUSE, LONGEST_PAUSE = 5.0, 0.001, 0.05
Result = TypeVar("Result")


def retry_while_open(action: Callable[[], Result]) -> Result:
    """Retry on Windows's PermissionError. A forbidden file raises the same error, so it is reported a little late."""
    if not OPEN_FILES_BLOCK:
        return action()
    import tenacity  # slow to import

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(PermissionError),
        wait=tenacity.wait_exponential(FIRST_PAUSE, LONGEST_PAUSE),
        stop=tenacity.stop_after_delay(RETRY_SECONDS),
        reraise=True,
    )(action)


def replace_file(new: Path, path: Path) -> Path:
    """As `new.replace(path)`. An open target with the same bytes is kept, since readers hold immutable files long."""

    def move() -> None:
        try:
            new.replace(path)
        except PermissionError:
            if not (OPEN_FILES_BLOCK and path.is_file() and filecmp.cmp(new, path, shallow=False)):
                raise
            new.unlink()

    retry_while_open(move)
    return path


def remove_folder(folder: Path) -> None:
    """Delete a folder that nothing needs any more. What cannot be deleted stays, with no error."""

    def delete() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        if folder.exists():
            raise PermissionError(folder)

    with suppress(PermissionError):
        retry_while_open(delete)
