"""The fingerprints of the latest revisions that clients have seen, so that no number is reused.

This is kept outside the worlds' folders, so that restoring one from a backup does not lose the record.
"""

from contextlib import suppress
from typing import Literal

from sqlalchemy import func, select

from worldbake_flows.database.tables import receipts, revisions
from worldbake_flows.jobs.store import JobStore
from worldbake_pipeline.base.errors import WorldbakeError

KEPT_NUMBERS = 10_000  # of each world
TRIM_EVERY = 100  # numbers
# A forgotten number is no longer on record: it is old, or a deleted world's. Clients may have seen other contents.
Claim = Literal["granted", "taken", "forgotten"]


def record(job_store: JobStore, name: str, revision: int, fingerprint: str, previous: int) -> None:
    """Record a number that is known to be free. `previous` is the highest so far. Database errors are ignored."""
    with suppress(WorldbakeError):
        if revision // TRIM_EVERY > previous // TRIM_EVERY:
            old = revisions.c.number <= revision - KEPT_NUMBERS
            job_store.database.run(revisions.delete().where(revisions.c.world == name, old))
        job_store.database.run(revisions.insert().values(world=name, number=revision, fingerprint=fingerprint))


def claim(job_store: JobStore, name: str, revision: int, fingerprint: str) -> Claim:
    """Record a revision's fingerprint before a client sees it, unless its number is taken by another, or forgotten.

    Database errors are ignored, so that reads continue on a full disk or during an outage.
    """
    known = select(revisions.c.fingerprint).where(revisions.c.world == name, revisions.c.number == revision)
    with suppress(WorldbakeError):
        if rows := job_store.database.run(known):
            return "granted" if rows[0].fingerprint == fingerprint else "taken"
        if revision <= max((seen := _last_seen(job_store, name)) - KEPT_NUMBERS, last_deleted(job_store, name)):
            return "forgotten"
        record(job_store, name, revision, fingerprint, seen)
    return "granted"


def _last_seen(job_store: JobStore, name: str) -> int:
    ((seen,),) = job_store.database.run(select(func.max(revisions.c.number)).where(revisions.c.world == name))
    return seen or 0


def last_deleted(job_store: JobStore, name: str) -> int:
    """The last revision number of a deleted world of this name, or 0."""
    return job_store.database.fact(f"last revision of {name}") or 0


def last_used(job_store: JobStore, name: str) -> int:
    """The highest number that a client has seen, or that a deleted world of this name had."""
    return max(_last_seen(job_store, name), last_deleted(job_store, name))


def record_deletion(job_store: JobStore, name: str, last: int) -> None:
    """Keep only a deleted world's last number. Its edits' idempotency keys are free again."""
    with job_store.database.transaction():
        job_store.database.set_fact(f"last revision of {name}", max(last, last_used(job_store, name)))
        for table in (revisions, receipts):
            job_store.database.run(table.delete().where(table.c.world == name))
