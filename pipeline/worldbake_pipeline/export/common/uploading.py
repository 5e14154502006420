"""An export to storage that cannot rename a folder. It is built locally, and only changed files are uploaded."""

import json
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.export.common.destination import SIDECAR, Destination, files_in, read_sidecar
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.locks import exclusive_lock

REQUESTS_AT_ONCE = 16


def _existing_hashes(out: Path, discard_changes: bool) -> dict[str, str]:
    """Every file at `out`, with the hash that the last export recorded, or "" for none."""
    found, sidecar = {name for name, _ in files.walk(out)} - {SIDECAR}, read_sidecar(out)
    if found and not sidecar:
        raise InputError(f"{out}: holds files that no export made. Choose an empty or a new prefix.")
    hashes = sidecar["files"] if sidecar else {}
    if (added := found - hashes.keys()) and not discard_changes:
        raise InputError(
            f"{out}: {min(added)} was added since the last export, and a new one would drop it. "
            "Choose another prefix, or pass --discard-changes."
        )
    return {name: hashes.get(name, "") for name in found}


def _send(folder: Path, out: Path, earlier: dict[str, str]) -> None:
    """Upload the changed files. Their hashes are blanked first, so that the next export repairs an interrupted one."""
    sidecar = read_sidecar(folder)
    assert sidecar
    changed = [name for name in files_in(folder) if name != SIDECAR and earlier.get(name) != sidecar["files"][name]]
    unfinished = sidecar | {"files": earlier | dict.fromkeys(changed, ""), "unfinished": True}
    files.send(out / SIDECAR, json.dumps(unfinished).encode())
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        for nested in (True, False):  # top-level files refer to the others, so they go last
            names = (name for name in changed if ("/" in name) == nested)
            list(pool.map(lambda name: files.send(out / name, folder / name), names))
    files.remove_all(out, earlier.keys() - sidecar["files"].keys())
    files.send(out / SIDECAR, folder / SIDECAR)


@contextmanager
def upload_folder(out: Path, discard_changes: bool) -> Iterator[Destination]:
    """Yield a temporary folder, which is uploaded if the block ends without an error."""
    with ExitStack() as stack:
        try:
            stack.enter_context(exclusive_lock(out))
        except BlockingIOError:
            raise StoreError(f"{out}: another export is writing there. Wait for it to finish.") from None
        earlier = _existing_hashes(out, discard_changes)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="worldbake-export-")))
        yield folder, lambda name, digest: earlier.get(name) == digest
        _send(folder, out, earlier)
