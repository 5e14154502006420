"""Idempotency keys of edits. A request's receipt is written in its commit, so that both are published or neither is.

Compaction copies the receipts to a file that pruning leaves, and from there they move to the database.
"""

import hashlib
import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, NamedTuple

from fastapi import Header
from pydantic import BaseModel, TypeAdapter
from sqlalchemy import bindparam, select

from worldbake_flows.database.connection import Database
from worldbake_flows.database.tables import receipts as table
from worldbake_flows.jobs.errors import ConflictError
from worldbake_pipeline.edits.editor import Settlement
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format.commits import Receipt
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.history.receipts import saved_receipts

KEPT_SECONDS = 86_400
_SETTLEMENT = TypeAdapter(Settlement)
# The header, which jobs take too.
IdempotencyKey = Annotated[
    str | None,
    Header(min_length=1, max_length=255, description="Sending the request again gets the first one's edit or job."),
]


class Idempotency(NamedTuple):
    """The hashes of a request's key and of its body."""

    key: str
    request: str

    @classmethod
    def of(cls, key: str, body: BaseModel) -> "Idempotency":
        texts = key, repr(body.model_dump(exclude_defaults=True))
        return cls(*(hashlib.sha256(text.encode()).hexdigest()[:32] for text in texts))

    def receipt(self, done: Settlement) -> Receipt:
        return Receipt(request=self.request, reply=_SETTLEMENT.dump_json(done).decode(), time=time.time())

    def first_reply(self, receipt: Receipt) -> Settlement:
        done = _SETTLEMENT.validate_json(receipt.reply)
        if receipt.request != self.request:
            raise ConflictError(f"Idempotency-Key: it belongs to a different request, at revision {done.revision}")
        return done


class ReceiptStore:
    """One world's receipts, by the hashes of their keys."""

    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._folder = database, folder

    def find(self, manifest: Manifest, keys: Collection[str], imported: bool = False) -> dict[str, Receipt]:
        """Look in the order in which receipts move, so that none is missed without the writer's lock.

        `imported` means that `import_saved` has run since the last compaction.
        """
        if not keys:
            return {}
        groups = [commit.receipts for commit in manifest.uncompacted.commits] if manifest.uncompacted else []
        groups += () if imported else (receipts for _, receipts in saved_receipts(self._folder))
        rows = self._database.run(select(table).where(table.c.world == self._folder.name, table.c.key.in_(keys)))
        groups.append({row.key: Receipt.model_validate(row, from_attributes=True) for row in rows})
        wanted = set(keys)
        return {key: group[key] for group in groups if group for key in group.keys() & wanted}

    def add(self, receipts: Mapping[str, Receipt]) -> None:
        """Store receipts in the database, and delete those that have expired."""
        rows = [dict(receipt, world=self._folder.name, key=key) for key, receipt in receipts.items()]
        is_same = (table.c.world == bindparam("world")) & (table.c.key == bindparam("key"))
        with self._database.transaction() as connection:
            connection.execute(table.delete().where(table.c.time < time.time() - KEPT_SECONDS))
            connection.execute(table.delete().where(is_same), rows)  # a kill may have interrupted their import
            connection.execute(table.insert(), rows)

    def import_saved(self) -> None:
        """Needs the writer's lock."""
        for path, receipts in saved_receipts(self._folder):
            self.add(receipts)
            files.remove(path)
