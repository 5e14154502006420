"""Making a folder's entries survive a power cut."""

import os
from pathlib import Path


def sync_folder(path: Path) -> None:
    if os.name == "posix":
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
