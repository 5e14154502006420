"""Put back what the last update replaced. That is an update too, with a backup of its own."""

import re

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.export.update.database import transaction
from worldbake_pipeline.export.update.folder import held_folder
from worldbake_pipeline.export.update.host import SavedMap
from worldbake_pipeline.export.update.journal import BACKUPS, content_of, new_journal, next_backup
from worldbake_pipeline.export.update.report import UpdateReport

ROWS_AT_ONCE = 1024


def undo_update(saved: SavedMap, discard_changes: bool) -> UpdateReport:
    """Chunks that the game has saved since the update are replaced only with `discard_changes`."""
    out = saved.folder
    with held_folder(saved, dry_run=False) as folder:
        sidecar = read_sidecar(out) or {}
        last = sidecar.get("update") or {}
        if not (re.fullmatch(rf"{BACKUPS}/\d+\.sqlite", name := str(last.get("backup"))) and (out / name).is_file()):
            raise InputError(f"{out}: has no update to undo, or its backup is gone")
        with transaction(out / name) as backup, new_journal(folder.journal) as journal:
            chunks = backup.execute("SELECT key, old, new FROM map")
            while rows := chunks.fetchmany(ROWS_AT_ONCE):
                now = saved.read([key for key, _, _ in rows])
                if not discard_changes and any(now.get(key) != new for key, _, new in rows):
                    raise InputError(
                        f"{out}: has been played since its last update, so undoing that could lose a build. "
                        f"`--update --revision {last['previous']}` brings the earlier land back and keeps every build. "
                        f"`--undo --discard-changes` puts the {saved.noun}s back as they were."
                    )
                journal.add("map", ((key, now.get(key), old) for key, old, _ in rows))
            for table in ("blocks", "columns"):
                journal.add(table, backup.execute(f"SELECT key, new, old FROM {table}"))
            replaced = backup.execute("SELECT key, old FROM files")
            journal.add("files", ((key, content_of(out / key), old) for key, old in replaced))
            facts = {"previous": last["revision"], "revision": last["previous"], "unit": f"{saved.noun}s"}
            report = UpdateReport.model_validate(facts | journal.counts() | {"backup": next_backup(out)})
        folder.commit()
    return report
