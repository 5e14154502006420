"""What each revision number of a world has meant to clients. Caches keep a pinned URL for ever.

This is kept outside the worlds' folders, so that restoring one from a backup does not make the service forget.
"""

import os
from contextlib import suppress
from pathlib import Path

from worldbake_flows.ledger import Ledger

SLOT = 8  # a world's file has so many bytes for each number: a fingerprint, or zeros


def _path(ledger: Ledger, name: str) -> Path:
    return ledger.settings.state / "revisions" / name


def claim(ledger: Ledger, name: str, revision: int, fingerprint: str) -> bool:
    """Note what a number means, before a client is told of it. False if it has meant something else.

    Reads must go on where this cannot be written, as on a full disk.
    """
    path, meaning = _path(ledger, name), bytes.fromhex(fingerprint)
    with suppress(OSError):
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.touch()
        with path.open("r+b", buffering=0) as file:
            file.seek(SLOT * revision)
            if any(known := file.read(SLOT)):
                return known == meaning
            file.seek(SLOT * revision)
            file.write(meaning)
            os.fsync(file.fileno())
    return True


def last_used(ledger: Ledger, name: str) -> int:
    """The highest number that a client has seen, or that a deleted world of this name had."""
    seen = 0
    with suppress(OSError):
        seen = _path(ledger, name).stat().st_size // SLOT - 1
    return max(seen, ledger.database.fact(f"last revision of {name}") or 0)


def retire(ledger: Ledger, name: str, last: int) -> None:
    ledger.database.set_fact(f"last revision of {name}", last)
