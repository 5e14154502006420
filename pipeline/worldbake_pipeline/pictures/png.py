"""Writing PNG. Pillow has no 16-bit colour, needs a whole picture in memory, and deflates ten times slower."""

import struct
from pathlib import Path

import numpy as np
from isal import isal_zlib

from worldbake_pipeline.base.jit import Array

SIGNATURE = b"\x89PNG\r\n\x1a\n"
COLOUR_TYPES = {1: 0, 3: 2, 4: 6}  # by the number of channels
FILTER_UP = 2


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", isal_zlib.crc32(kind + data))


class _Encoder:
    def __init__(self, rows: int) -> None:
        self._rows, self._written = rows, 0
        self._deflate = isal_zlib.compressobj(1)
        self._above: Array | int = 0

    def encode(self, strip: Array) -> bytes:
        if strip.shape[2:] == (2,):
            strip = np.pad(strip, ((0, 0), (0, 0), (0, 1)))
        parts = []
        if not self._written:
            colours = COLOUR_TYPES[strip[0, 0].size]
            header = struct.pack(">IIBBBBB", strip.shape[1], self._rows, 8 * strip.itemsize, colours, 0, 0, 0)
            parts += [SIGNATURE, _chunk(b"IHDR", header)]
        rows = np.ascontiguousarray(strip, strip.dtype.newbyteorder(">")).reshape(len(strip), -1).view(np.uint8)
        filtered = np.empty((len(rows), rows.shape[1] + 1), np.uint8)
        filtered[:, 0], filtered[0, 1:] = FILTER_UP, rows[0] - self._above
        np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
        self._above, self._written = rows[-1].copy(), self._written + len(rows)
        data = self._deflate.compress(filtered.data)
        if self._written == self._rows:
            parts += [_chunk(b"IDAT", data + self._deflate.flush()), _chunk(b"IEND", b"")]
        elif data:
            parts.append(_chunk(b"IDAT", data))
        return b"".join(parts)


class PngFile:
    """Uint8 or uint16 in one to four channels; two become red and green. It is whole once `rows` rows are added."""

    def __init__(self, path: Path, rows: int) -> None:
        self._path, self._encoder = path, _Encoder(rows)

    def add(self, strip: Array) -> None:
        with self._path.open("ab") as file:
            file.write(self._encoder.encode(strip))


def png(values: Array) -> bytes:
    """A whole picture, of any type that `PngFile` takes."""
    return _Encoder(len(values)).encode(values)
