"""Which world a schedule may change. A name is not enough, since anyone can bake another world under it."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from worldbake_flows.database.tables import facts
from worldbake_flows.jobs.store import JobStore
from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format.manifest import MANIFEST_FILE
from worldbake_pipeline.store.format.manifest_files import manifest_numbers, read_json

KEPT_BAKES = 100  # so that a world is still the schedule's after a rollback
DAMAGED = "damaged"


def bake_id(folder: Path) -> str | None:
    """A hash of a world's recipe, which edits and weather leave unchanged. None if there is no world."""
    if not files.exists(folder / MANIFEST_FILE):
        return DAMAGED if manifest_numbers(folder) else None
    try:
        recipe = read_json(folder / MANIFEST_FILE).get("recipe")
    except StoreError:
        return DAMAGED
    return hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:16]


class Claim(BaseModel):
    """One schedule's claim on the world that it names. It is stored."""

    bakes: list[str] | None = []  # the bake ids that it may change; None for any, until the world is deleted
    jobs: list[str] = []  # bakes that were under way when it was made, whose world it was meant for
    refused: str | None = None  # the bake id that paused it

    def covers(self, bake: str | None) -> bool:
        return bake is None or self.bakes is None or bake in self.bakes

    def add(self, bake: str | None) -> None:
        if bake and self.bakes is not None:
            self.bakes = [*(other for other in self.bakes if other != bake), bake][-KEPT_BAKES:]


@contextmanager
def editing_claims(job_store: JobStore, world: str) -> Iterator[dict[str, Claim]]:
    """The claims on a world by schedule name, loaded and saved in one transaction."""
    database, fact = job_store.database, f"claims on {world}"
    with database.transaction():
        stored = database.fact(fact) or {}
        claims = {name: Claim.model_validate(claim) for name, claim in stored.items()}
        yield claims
        if (edited := {name: claim.model_dump() for name, claim in claims.items()}) != stored:
            database.set_fact(fact, edited) if edited else database.run(facts.delete().filter_by(name=fact))


def void_claims(job_store: JobStore, world: str) -> None:
    """Call when a world is deleted: the next one of that name may be someone else's."""
    with editing_claims(job_store, world) as claims:
        claims.update({name: Claim() for name in claims})
