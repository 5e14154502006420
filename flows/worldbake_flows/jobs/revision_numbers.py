"""The fingerprint of each revision that clients have seen. Pinned URLs are cached for ever, so no number is reused.

This is kept outside the worlds' folders, so that restoring one from a backup does not lose the record.
"""

from contextlib import suppress

from sqlalchemy import func, select

from worldbake_flows.database.tables import revisions
from worldbake_flows.jobs.store import JobStore
from worldbake_pipeline.base.errors import WorldbakeError


def claim(job_store: JobStore, name: str, revision: int, fingerprint: str) -> bool:
    """Record a revision's fingerprint before a client sees it. Returns False if the number has another fingerprint.

    Database errors are ignored, so that reads continue on a full disk or during an outage.
    """
    known = select(revisions.c.fingerprint).where(revisions.c.world == name, revisions.c.number == revision)
    with suppress(WorldbakeError):
        if rows := job_store.database.run(known):
            return rows[0].fingerprint == fingerprint
        job_store.database.run(revisions.insert().values(world=name, number=revision, fingerprint=fingerprint))
    return True


def last_deleted(job_store: JobStore, name: str) -> int:
    """The last revision number of a deleted world of this name, or 0."""
    return job_store.database.fact(f"last revision of {name}") or 0


def last_used(job_store: JobStore, name: str) -> int:
    """The highest number that a client has seen, or that a deleted world of this name had."""
    ((seen,),) = job_store.database.run(select(func.max(revisions.c.number)).where(revisions.c.world == name))
    return max(seen or 0, last_deleted(job_store, name))


def record_deletion(job_store: JobStore, name: str, last: int) -> None:
    job_store.database.set_fact(f"last revision of {name}", last)
