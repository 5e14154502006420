"""An export as a ZIP file, made piece by piece."""

import io
import stat
import time
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.export.common.destination import SIDECAR, files_in, read_sidecar
from worldbake_pipeline.store.files.paths import ObjectPath

PIECE = 1 << 20
COMPRESSED = (".png", ".exr", ".tif", ".h5", ".sqlite", ".dat", ".zz")
EARLIEST = (1980, 1, 1, 0, 0, 0)  # that a ZIP file can hold


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self.pieces.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        pieces, self.pieces = self.pieces, []
        return b"".join(pieces)


def _contents(folder: Path, names: set[str]) -> Iterator[tuple[str, float, int, Iterator[bytes]]]:
    """The name, time, size and pieces of those of some files that are there."""
    if isinstance(folder, ObjectPath):
        from worldbake_pipeline.store.files import bucket

        for name, meta in bucket.descendants(folder):
            if name in names:
                yield name, meta["last_modified"].timestamp(), meta["size"], bucket.stream(folder / name)
        return
    for name, path in files_in(folder).items():
        if name in names:
            with path.open("rb") as source:
                yield name, path.stat().st_mtime, path.stat().st_size, iter(partial(source.read, PIECE), b"")


def stream_zip(folder: Path, root: str) -> Iterator[bytes]:
    """The files that the export wrote, under the folder `root`. What a game has added since is left out."""
    sidecar, pipe = read_sidecar(folder) or {}, _Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:
        for name, written, size, pieces in _contents(folder, {SIDECAR, *sidecar.get("files", ())}):
            entry = zipfile.ZipInfo(f"{root}/{name}", max(time.localtime(written)[:6], EARLIEST))
            entry.file_size, entry.external_attr = size, (stat.S_IFREG | 0o644) << 16
            entry.compress_type = zipfile.ZIP_STORED if name.endswith(COMPRESSED) else zipfile.ZIP_DEFLATED
            with archive.open(entry, "w") as target:
                for piece in pieces:
                    target.write(piece)
                    yield pipe.drain()
        if read_sidecar(folder) != sidecar:
            raise StoreError(f"{folder}: was replaced while it was being read")
    yield pipe.drain()
