"""The binary form of columns and merges: a SHA-1 in hex of the rest, a line of JSON, and the parts that it measures.

SHA-1 and deflate are what Luanti 5.6 has. The checksum finds damage, and is no signature.
"""

import hashlib
import itertools
import json
import zlib
from collections.abc import Mapping, Sequence
from typing import Annotated, TypeVar

from isal import isal_zlib
from pydantic import BaseModel, BeforeValidator, Field, NonNegativeInt, ValidationError

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.validation import to_input_error

CHECKSUM = 40
MAX_HEADER, MAX_PARTS = 4 << 20, 128
EmptyIfNull = BeforeValidator(lambda value: [] if value is None else value)  # Lua writes an empty table as null


class Header(BaseModel):
    lengths: Annotated[list[NonNegativeInt], Field(max_length=MAX_PARTS)]


Model = TypeVar("Model", bound=BaseModel)
Parsed = TypeVar("Parsed", bound=Header)


def _checksum(data: bytes) -> bytes:
    return hashlib.sha1(data, usedforsecurity=False).hexdigest().encode()


def pack(header: Mapping[str, object], parts: Sequence[bytes]) -> bytes:
    rest = b"".join([json.dumps({**header, "lengths": list(map(len, parts))}).encode(), b"\n", *parts])
    return _checksum(rest) + rest


def parse(text: bytes, model: type[Model], origin: str) -> Model:
    if len(text) > MAX_HEADER:
        raise InputError(f"{origin}: its JSON is over the limit of {MAX_HEADER:,} bytes")
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        raise to_input_error(error, origin, model) from None


def unpack(data: bytes, model: type[Parsed], origin: str) -> tuple[Parsed, list[bytes]]:
    """`origin` names the packet in errors."""
    if _checksum(data[CHECKSUM:]) != data[:CHECKSUM]:
        raise InputError(f"{origin}: its checksum is wrong")
    line, _, rest = data[CHECKSUM:].partition(b"\n")
    header = parse(line, model, origin)
    if sum(header.lengths) != len(rest):
        raise InputError(f"{origin}: lengths: add up to {sum(header.lengths):,}, and {len(rest):,} bytes follow")
    return header, [rest[start:end] for start, end in itertools.pairwise([0, *itertools.accumulate(header.lengths)])]


def deflate(data: bytes) -> bytes:
    return isal_zlib.compress(data, 2)


def inflate(part: bytes, most: int, origin: str) -> bytes:
    """Decompress a part of at most `most` bytes."""
    stream = zlib.decompressobj()
    try:
        data = stream.decompress(part, most + 1)
    except zlib.error:
        data = b""
    if not stream.eof or len(data) > most:
        raise InputError(f"{origin}: a part is not a zlib stream of at most {most:,} bytes")
    return data
