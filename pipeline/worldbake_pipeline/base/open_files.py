"""Windows does not replace, move or delete a file that any process has open, nor move a folder that holds one.

Most such files are open for a moment, to a reader or a virus scanner, so it is enough to try again.
"""

import filecmp
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

OPEN_FILES_BLOCK = os.name == "nt"  # whether open files are
PATIENCE_SECONDS, FIRST_PAUSE, LONGEST_PAUSE = 5.0, 0.001, 0.05
Result = TypeVar("Result")


def retry_while_open(action: Callable[[], Result]) -> Result:
    """Windows raises the same error for an open file as for a forbidden one, which is thus reported a little late."""
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, FIRST_PAUSE
    while True:
        try:
            return action()
        except PermissionError:
            if not OPEN_FILES_BLOCK or time.monotonic() > deadline:
                raise
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE)


def replace_file(new: Path, path: Path) -> Path:
    """As `new.replace(path)`. Readers keep a file that is named by its hash open for long, but it has these bytes."""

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
