"""Holding a played world's folder while it is updated."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.export.common.destination import locked_stage
from worldbake_pipeline.export.common.host_files import OPEN_IN_A_GAME, file_open_in_a_game
from worldbake_pipeline.export.update.host import SavedMap
from worldbake_pipeline.export.update.journal import STAGE, apply_journal, finish_pending, is_pending


def _is_held_on_windows(path: Path) -> bool:
    """SQLite's open files cannot be renamed there, and Minecraft's locked one cannot be read."""
    try:
        with path.rename(path).open("rb") as file:
            file.read(1)
    except PermissionError:
        return True
    return False


def _game_files(out: Path) -> list[Path]:
    return [path for pattern in OPEN_IN_A_GAME for path in out.glob(pattern) if path.is_file()]


def game_is_running(out: Path, name: str) -> InputError:
    return InputError(f"{out}: a running game has {name} open. Stop the game, and update again.")


def _refuse_running_game(out: Path) -> None:
    busy = next(filter(_is_held_on_windows, _game_files(out)), None) if os.name == "nt" else file_open_in_a_game(out)
    if busy:
        raise game_is_running(out, busy.name)


class HeldFolder:
    """`scratch` is an empty folder on the same disk."""

    def __init__(self, saved: SavedMap, scratch: Path) -> None:
        self.saved, self.scratch, self.journal = saved, scratch, scratch / "journal"
        saved.read([])  # SQLite now rolls back what a killed game left half-written
        self._stamps = self._map_stamps()

    def _map_stamps(self) -> dict[Path, tuple[int, int]]:
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in self.saved.files()}

    def commit(self) -> None:
        """Apply the journal, unless the game has run since the folder was first read."""
        _refuse_running_game(self.saved.folder)
        if self._map_stamps() != self._stamps:
            raise InputError(f"{self.saved.folder}: was played during the update. Nothing was changed: update again.")
        apply_journal(self.saved, self.journal)


@contextmanager
def held_folder(saved: SavedMap, dry_run: bool) -> Iterator[HeldFolder]:
    """Lock out other updates, refuse a running game, and finish an update that was cut short."""
    out = saved.folder
    try:
        with locked_stage(out / STAGE):
            _refuse_running_game(out)
            if dry_run and is_pending(out):
                raise InputError(f"{out}: its last update was cut short. Run it again, without --dry-run.")
            finish_pending(saved)
            shutil.rmtree(scratch := out / STAGE / "new", ignore_errors=True)
            scratch.mkdir()
            yield HeldFolder(saved, scratch)
    except filelock.Timeout:
        raise StoreError(f"{out}: another update is writing this folder. Wait for it to finish.") from None
    except OSError as error:
        raise StoreError(f"{out}: cannot be updated: {error.strerror or error}. No build is lost.") from None
