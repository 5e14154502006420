"""Keeps the receipts of compacted commits, which may be pruned, until the service has moved them to its database."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format.commits import PENDING, Commit, Receipt

_RECEIPTS = TypeAdapter(dict[str, Receipt])


def save_receipts(folder: Path, made: Sequence[Commit]) -> None:
    if receipts := {key: receipt for commit in made for key, receipt in commit.receipts.items()}:
        path = folder / PENDING / f"receipts-{made[0].revision:06}.json.gz"
        files.replace(path, files.gzip_lines([_RECEIPTS.dump_json(receipts)]))


def saved_receipts(folder: Path) -> Iterator[tuple[Path, dict[str, Receipt]]]:
    """Each file and its receipts. One that is damaged, or has just been deleted, is left out."""
    for name in files.names(folder / PENDING, r"receipts-\d+\.json\.gz"):
        try:
            receipts = _RECEIPTS.validate_json(b"".join(files.read_lines(path := folder / PENDING / name)))
        except (StoreError, ValidationError):
            if files.exists(path):
                logging.getLogger("worldbake").warning("warning: %s: these idempotency keys cannot be read", path)
        else:
            yield path, receipts
