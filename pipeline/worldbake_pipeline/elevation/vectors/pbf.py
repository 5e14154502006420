"""Measuring an OpenStreetMap PBF file from its framing, without unpacking it."""

from pathlib import Path

# The numbers of fields: a blob's size in its header, and its unpacked size in the blob.
DATA_SIZE, RAW_SIZE = 3, 2
LARGEST_HEADER, LARGEST_BLOB, LEAST_COUNTED = 64 << 10, 32 << 20, 4096  # bytes; the first two are the format's own
MAX_FIELDS = 8


def _varint(message: bytes, at: int) -> tuple[int, int]:
    """The number, and the position after it."""
    number = 0
    for count in range(10):
        number |= (message[at + count] & 127) << 7 * count
        if message[at + count] < 128:
            return number, at + count + 1
    raise ValueError("a number is too long")


def _largest(message: bytes, field: int) -> int:
    """The largest value of a field, in a protocol buffer whose fields are numbers or bytes."""
    at = largest = 0
    for _ in range(MAX_FIELDS):
        if at == len(message):
            return largest
        key, at = _varint(message, at)
        value, at = _varint(message, at)
        if key & 7 not in (0, 2):
            break
        at, largest = at + value * (key & 7 == 2), max(largest, value * (key == field << 3))
    raise ValueError("not a message of this format")


def unpacked_size(path: Path, most: int) -> int:
    """The bytes that its blocks declare, which libosmium holds them to. Counting stops once it is over `most`.

    Raises `ValueError` or `IndexError` for a damaged file.
    """
    total = 0
    with path.open("rb") as file:
        while total <= most and (prefix := file.read(4)):
            if (length := int.from_bytes(prefix)) > LARGEST_HEADER:
                raise ValueError("a header is too large")
            size = _largest(file.read(length), DATA_SIZE)
            if not 0 < size == len(blob := file.read(min(size, LARGEST_BLOB))):
                raise ValueError("a block is cut short")
            total += max(_largest(blob, RAW_SIZE), size, LEAST_COUNTED)
    return total
