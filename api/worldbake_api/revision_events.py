"""Webhook events for new revisions, whether a job, an edit or the command line published them.

The database has each world's last announced revision, so one that was published just before a crash is still sent.
"""

import asyncio
from contextlib import suppress

from worldbake_api.snapshots import FileStamps, OpenWorlds, revision_stamps, stamps_unchanged
from worldbake_flows.jobs.errors import NotFoundError
from worldbake_flows.jobs.store import JobStore
from worldbake_pipeline.base.errors import InputError, StoreError, WorldbakeError
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import stamp_of
from worldbake_pipeline.store.format.manifest import MANIFEST_FILE
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.history.pruning import kept_numbers

POLL_SECONDS = 1.0
MAX_BURST = 8  # messages for a burst of revisions. The first one's `since` spans those that are skipped.


class RevisionEvents:
    def __init__(self, job_store: JobStore, worlds: OpenWorlds) -> None:
        self._database, self._root, self._worlds = job_store.database, job_store.settings.worlds, worlds
        self._webhooks = job_store.webhooks
        self._seen: dict[str, FileStamps] = {}
        self._regions: dict[str, int] = {}  # how many each world had then

    def _grown(self, name: str, since: int, revision: int) -> list[Window]:
        with suppress(NotFoundError, StoreError):  # one of them has been pruned
            return self._worlds.open(name, revision).grown_since(self._worlds.open(name, since))
        return []

    def _poll_world(self, name: str) -> None:
        if name in self._seen and stamps_unchanged(self._seen[name]):
            return
        folder, key = self._root / name, f"last revision told of {name}"  # the key is stored
        manifest_file = ((folder / MANIFEST_FILE, stamp_of(folder / MANIFEST_FILE)),)
        kept = kept_numbers(folder, current := read_manifest(folder))
        announced, may_have_grown = self._database.fact(key), self._regions.get(name) != len(current.regions)
        for revision in [number for number in kept if number > (announced or 0)][-MAX_BURST:]:
            grown = self._grown(name, announced, revision) if announced and may_have_grown else []
            message = {"world": name, "revision": revision, "since": announced} | ({"grown": grown} if grown else {})
            with self._database.transaction():
                if self._database.fact(key) != announced:  # another API process is announcing them
                    return
                self._webhooks.enqueue("revision.published", message)
                self._database.set_fact(key, announced := revision)
        self._regions[name] = len(current.regions)
        self._seen[name] = revision_stamps(folder, current, manifest_file)

    def poll(self) -> None:
        for name in self._worlds.names():
            with suppress(InputError, StoreError):  # it is damaged, or has just been deleted
                self._poll_world(name)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            with suppress(WorldbakeError):
                if await asyncio.to_thread(self._webhooks.all):
                    await asyncio.to_thread(self.poll)
