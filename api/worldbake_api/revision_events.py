"""Telling webhooks of new revisions, whoever published them: a job, an edit or the command line.

The database has the last revision that was told of for each world, so one that a crash came after is told of later.
"""

import asyncio
from contextlib import suppress

from worldbake_api.snapshots import OpenWorlds, Standing, standing_of, stands
from worldbake_flows.jobs.store import Ledger
from worldbake_flows.webhooks.store import Webhooks
from worldbake_pipeline.base.errors import InputError, StoreError, WorldbakeError
from worldbake_pipeline.store.files import stamp_of
from worldbake_pipeline.store.format.manifest import NAME, read_manifest
from worldbake_pipeline.store.history.pruning import kept_numbers

LOOK_SECONDS = 1.0
MOST_AT_ONCE = 8  # messages for a burst of revisions. The first one's `since` spans those that are skipped.


class Herald:
    def __init__(self, ledger: Ledger, worlds: OpenWorlds) -> None:
        self._database, self._root, self._worlds = ledger.database, ledger.settings.worlds, worlds
        self._seen: dict[str, Standing] = {}

    def _look_at(self, name: str) -> None:
        if name in self._seen and stands(self._seen[name]):
            return
        folder, fact = self._root / name, f"last revision told of {name}"
        manifest_file = ((folder / NAME, stamp_of(folder / NAME)),)
        kept = kept_numbers(folder, current := read_manifest(folder))
        with self._database.transaction():
            told = self._database.fact(fact)
            for revision in [number for number in kept if number > (told or 0)][-MOST_AT_ONCE:]:
                Webhooks(self._database).tell(
                    "revision.published", {"world": name, "revision": revision, "since": told}
                )
                self._database.set_fact(fact, told := revision)
        self._seen[name] = standing_of(folder, current, manifest_file)

    def look(self) -> None:
        for name in self._worlds.names():
            with suppress(InputError, StoreError):  # it is damaged, or has just been deleted
                self._look_at(name)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            with suppress(WorldbakeError):
                if await asyncio.to_thread(Webhooks(self._database).all):
                    await asyncio.to_thread(self.look)
