"""An export as a ZIP file, streamed piece by piece."""

import io
import stat
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.export.common.host_files import is_editors
from worldbake_pipeline.export.common.sidecar import SIDECAR, read_sidecar
from worldbake_pipeline.export.common.uploading import survey_objects
from worldbake_pipeline.store import files

COMPRESSED = (".png", ".exr", ".tif", ".h5", ".sqlite", ".dat", ".zz")
EARLIEST = (1980, 1, 1, 0, 0, 0)  # the earliest time that a ZIP file can hold


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self.pieces.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        pieces, self.pieces = self.pieces, []
        return b"".join(pieces)


def stream_zip(folder: Path, root: str) -> Iterator[bytes]:
    """Zip the files that the export wrote, under the folder `root`. Files that a game has added are left out.

    One that a game has changed is refused before anything is sent: it may hold builds, or a database's password.
    """
    sidecar = read_sidecar(folder) or {}
    for name in sorted(survey_objects(folder).changed):
        if name in sidecar.get("files", ()) and not is_editors(name):
            raise InputError(f"{root}: {name} was changed since it was exported. Export the world again.")
    return _zip_pieces(folder, root, sidecar)


def _zip_pieces(folder: Path, root: str, sidecar: dict[str, Any]) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:
        for name, (_, modified_ns, size) in files.walk(folder):
            if name != SIDECAR and name not in sidecar.get("files", ()):
                continue
            entry = zipfile.ZipInfo(f"{root}/{name}", max(time.localtime(modified_ns // 10**9)[:6], EARLIEST))
            entry.file_size, entry.external_attr = size, (stat.S_IFREG | 0o644) << 16
            entry.compress_type = zipfile.ZIP_STORED if name.endswith(COMPRESSED) else zipfile.ZIP_DEFLATED
            with archive.open(entry, "w") as target:
                for piece in files.stream(folder / name):
                    target.write(piece)
                    yield pipe.drain()
        if read_sidecar(folder) != sidecar:
            raise StoreError(f"{folder}: was replaced while it was being read")
    yield pipe.drain()
