"""An export to an object store. It is made in a temporary folder, and only the files that differ are sent."""

import json
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.export.common.destination import SIDECAR, files_in, read_sidecar
from worldbake_pipeline.store.files import bucket, objects
from worldbake_pipeline.store.files.paths import WRITER_LEASE, ObjectPath
from worldbake_pipeline.store.files.writer_lease import acquire_lease

REQUESTS_AT_ONCE = 16


def _existing_hashes(out: ObjectPath, discard_changes: bool) -> dict[str, str]:
    """Every object that is there, with its hash where the last export recorded one."""
    found, sidecar = {name for name, _ in bucket.descendants(out)} - {WRITER_LEASE, SIDECAR}, read_sidecar(out)
    if found and not sidecar:
        raise InputError(f"{out}: holds files that no export made. Choose an empty or a new prefix.")
    hashes = sidecar["files"] if sidecar else {}
    if (added := found - hashes.keys()) and not discard_changes:
        raise InputError(
            f"{out}: {min(added)} was added since the last export, and a new one would drop it. "
            "Choose another prefix, or pass --discard-changes."
        )
    return {name: hashes.get(name, "") for name in found}


def _send(folder: Path, out: ObjectPath, earlier: dict[str, str]) -> None:
    """The sidecar first disowns the hashes that will change, so that the next export mends one that is cut short."""
    sidecar = read_sidecar(folder)
    assert sidecar
    changed = [name for name in files_in(folder) if name != SIDECAR and earlier.get(name) != sidecar["files"][name]]
    unfinished = sidecar | {"files": earlier | dict.fromkeys(changed, ""), "unfinished": True}
    objects.send(out / SIDECAR, json.dumps(unfinished).encode())
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        for nested in (True, False):  # the files at the top name the others, and so follow them
            names = (name for name in changed if ("/" in name) == nested)
            list(pool.map(lambda name: objects.send(out / name, folder / name), names))
    objects.remove(*(out / name for name in earlier.keys() - sidecar["files"].keys()))
    objects.send(out / SIDECAR, folder / SIDECAR)


@contextmanager
def upload_folder(out: ObjectPath, discard_changes: bool) -> Iterator[tuple[Path, dict[str, str]]]:
    """An empty folder, which is sent if the block ends without an error; and the hashes of what is at `out` now."""
    with ExitStack() as stack:
        try:
            stack.enter_context(acquire_lease(out))
        except BlockingIOError:
            raise StoreError(f"{out}: another export is writing there. Wait for it to finish.") from None
        earlier = _existing_hashes(out, discard_changes)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="worldbake-export-")))
        yield folder, earlier
        _send(folder, out, earlier)
