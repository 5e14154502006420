"""An export as a ZIP file, made piece by piece."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.export.destination import SIDECAR, files_in, read_sidecar

PIECE = 1 << 20
COMPRESSED = (".png", ".exr", ".tif", ".h5", ".sqlite", ".dat")


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self.pieces.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        pieces, self.pieces = self.pieces, []
        return b"".join(pieces)


def zipped(folder: Path, root: str) -> Iterator[bytes]:
    """The files that the export wrote, under the folder `root`. What a game has added since is left out."""
    sidecar, pipe = read_sidecar(folder) or {}, _Pipe()
    names = {SIDECAR, *sidecar.get("files", ())}
    with zipfile.ZipFile(pipe, "w") as archive:
        for name, path in files_in(folder).items():
            if name not in names:
                continue
            entry = zipfile.ZipInfo.from_file(path, f"{root}/{name}", strict_timestamps=False)
            entry.compress_type = zipfile.ZIP_STORED if path.suffix in COMPRESSED else zipfile.ZIP_DEFLATED
            with path.open("rb") as source, archive.open(entry, "w") as target:
                while piece := source.read(PIECE):
                    target.write(piece)
                    yield pipe.drain()
        if read_sidecar(folder) != sidecar:
            raise StoreError(f"{folder}: was replaced while it was being read")
    yield pipe.drain()
