"""An export as a ZIP file, streamed piece by piece."""

import io
import stat
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.export.common.sidecar import SIDECAR, read_sidecar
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
    """Zip the files that the export wrote, under the folder `root`. Files that a game has added are left out."""
    sidecar, pipe = read_sidecar(folder) or {}, _Pipe()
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
