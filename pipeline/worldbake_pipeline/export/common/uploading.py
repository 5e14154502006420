"""An export to storage that cannot rename a folder. It is built locally, and only changed files are uploaded."""

import itertools
import json
import logging
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import xxhash

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.export.common.destination import Destination
from worldbake_pipeline.export.common.host_files import is_editors, is_of_map
from worldbake_pipeline.export.common.sidecar import SIDECAR, files_in, read_sidecar, refuse_changes
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.locks import exclusive_lock

REQUESTS_AT_ONCE = 16
BACKUPS = ".replaced"  # inside the prefix, since a bucket's root has no sibling and keys may reach no further


class Objects(NamedTuple):
    ours: dict[str, str]  # the hash of each that is as the last export wrote it, or "" if that was interrupted
    changed: set[str]  # those that were added or changed since


def _hash_object(path: Path) -> str:
    digest = xxhash.xxh3_64()
    for piece in files.stream(path):
        digest.update(piece)
    return digest.hexdigest()


def survey_objects(out: Path) -> Objects:
    """The sidecar is written last, so only an object that is no older than it is read to see whether it changed."""
    times = {name: stamp[1] for name, stamp in files.walk(out) if not name.startswith(f"{BACKUPS}/")}
    finished, sidecar = times.pop(SIDECAR, 0), read_sidecar(out)
    ours = {name: digest for name, digest in (sidecar["files"] if sidecar else {}).items() if name in times}
    recent = [name for name, digest in ours.items() if digest and times[name] >= finished]
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        for name, digest in zip(recent, pool.map(_hash_object, (out / name for name in recent)), strict=True):
            if digest != ours[name]:
                del ours[name]
    return Objects(ours, times.keys() - ours.keys())


def _check_contents(out: Path, discard_changes: bool) -> Objects:
    found = survey_objects(out)
    if found.changed and not read_sidecar(out):
        raise InputError(f"{out}: holds files that no export made. Choose an empty or a new prefix.")
    if not discard_changes:
        refuse_changes(out, found.changed)
    return found


def _back_up(out: Path, names: list[str], scratch: Path) -> None:
    taken = files.names(out / BACKUPS, r"\d+")
    backup = out / BACKUPS / next(number for number in map(str, itertools.count(1)) if number not in taken)
    for name in names:
        files.send(backup / name, files.fetch(out / name, scratch))
        scratch.unlink()
    files.remove_all(out, names)
    logging.getLogger("worldbake").warning("warning: the changed files that were replaced are in %s", backup)


def _send(folder: Path, out: Path, found: Objects, scratch: Path) -> None:
    """Upload the changed files. Their hashes are blanked first, so that the next export repairs an interrupted one."""
    sidecar, earlier, recorded = read_sidecar(folder), found.ours, (read_sidecar(out) or {}).get("files", {})
    assert sidecar
    exported = recorded.keys() | sidecar["files"].keys()
    in_the_way = (name for name in found.changed if is_of_map(name, exported) and not is_editors(name))
    if replaced := sorted(in_the_way):
        _back_up(out, replaced, scratch)
    kept = {SIDECAR, *found.changed} - set(replaced)
    changed = [name for name in files_in(folder) if name not in kept and earlier.get(name) != sidecar["files"][name]]
    unfinished = sidecar | {"files": earlier | dict.fromkeys(changed, ""), "unfinished": True}
    files.send(out / SIDECAR, json.dumps(unfinished).encode())
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        for nested in (True, False):  # top-level files refer to the others, so they go last
            names = (name for name in changed if ("/" in name) == nested)
            list(pool.map(lambda name: files.send(out / name, folder / name), names))
    files.remove_all(out, earlier.keys() - sidecar["files"].keys())
    # An editor's version of one of our files is left out, or it would later pass for ours.
    sidecar["files"] = {name: digest for name, digest in sidecar["files"].items() if name not in kept}
    files.send(out / SIDECAR, (json.dumps(sidecar, indent=1) + "\n").encode())


@contextmanager
def upload_folder(out: Path, discard_changes: bool) -> Iterator[Destination]:
    """Yield a temporary folder, which is uploaded if the block ends without an error."""
    with ExitStack() as stack:
        try:
            stack.enter_context(exclusive_lock(out))
        except BlockingIOError:
            raise StoreError(f"{out}: another export is writing there. Wait for it to finish.") from None
        earlier = _check_contents(out, discard_changes).ours
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="worldbake-export-")))
        (folder := scratch / "new").mkdir()
        yield folder, lambda name, digest: earlier.get(name) == digest
        found = _check_contents(out, discard_changes)
        if any(found.ours.get(name) != digest for name, digest in earlier.items()):
            raise StoreError(f"{out}: was changed while the export was being made. Export again.")
        _send(folder, out, found, scratch / "download")
