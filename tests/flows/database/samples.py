"""Dumps of the database. They are never made again.

Version 2 is as the service of b8251e2 left it when it was killed.
The world `home` has a completed bake, a running one, a queued export, and a queued bake with a fresh seed from the
paused schedule `often`. The webhook `game` has one undelivered message. The world itself was left out.

Version 3 has a queued bake of `home`, the paused schedule `often`, and the receipt of one edit.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from worldbake_flows.jobs.store import JobStore
from worldbake_flows.settings import load_settings


def restore_version_2(data):
    return restore(data, "b8251e2.sql")


def restore(data, dump):
    (data / "service").mkdir()
    with closing(sqlite3.connect(data / "service" / "service.db")) as database:
        database.executescript((Path(__file__).parent / "releases" / dump).read_text("utf-8"))
    return JobStore(load_settings(data=data))
