"""Requests to an S3-compatible store."""

import io
import itertools
import mimetypes
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from obstore import exceptions

from worldbake_pipeline.store.files.object_path import ObjectPath
from worldbake_pipeline.store.files.s3_client import request

if TYPE_CHECKING:
    from obstore import ObjectMeta, PutMode

MULTIPART_BYTES = 64 << 20  # bytes of the largest object that is sent in one request
WRONG_ETAG = f'"{0:032}"'


class Fetched(NamedTuple):
    content: bytes
    tag: str  # its ETag


def head(path: ObjectPath) -> "ObjectMeta | None":
    with suppress(FileNotFoundError), request(path) as store:
        return store.head(path.key)
    return None


def get(path: ObjectPath) -> Fetched | None:
    with suppress(FileNotFoundError), request(path) as store:
        result = store.get(path.key)
        tag = result.meta["e_tag"] or ""
        return Fetched(bytes(result.bytes()), tag)
    return None


def stream(path: ObjectPath) -> Iterator[bytes]:
    """Raises FileNotFoundError if there is no such object."""
    with request(path) as store:
        yield from store.get(path.key).stream()


def put(path: ObjectPath, content: bytes | Path) -> None:
    size = len(content) if isinstance(content, bytes) else content.stat().st_size
    with request(path, min(size, MULTIPART_BYTES)) as store:  # a larger object's parts go about that many at a time
        kind = {"Content-Type": mimetypes.guess_type(path.name)[0] or "application/octet-stream"}  # for a CDN
        store.put(path.key, content, attributes=kind, use_multipart=size > MULTIPART_BYTES)


def _put_if(path: ObjectPath, content: bytes, tag: str | None) -> str | None:
    mode: PutMode = {"e_tag": tag} if tag else "create"
    with request(path, len(content)) as store, suppress(exceptions.PreconditionError, exceptions.AlreadyExistsError):
        return store.put(path.key, content, mode=mode)["e_tag"]
    return None


def compare_and_swap(path: ObjectPath, content: bytes, tag: str | None) -> str | None:
    """Overwrite the object whose ETag is `tag`, or with None create it. Returns the new ETag, or None on a conflict.

    A request that timed out may have succeeded, in which case its retry conflicts. So a conflict is read back.
    """
    if written := _put_if(path, content, tag):
        return written
    return found.tag if (found := get(path)) and found.content == content else None


def honours_conditions(path: ObjectPath, content: bytes) -> bool:
    """Whether two writes that must fail do: creating an object that exists with this content, and a wrong ETag."""
    return not any(_put_if(path, content, tag) for tag in (None, WRONG_ETAG))


def delete(*paths: ObjectPath) -> None:
    if paths:
        with suppress(FileNotFoundError), request(paths[0]) as store:
            store.delete([path.key for path in paths])


def children(folder: ObjectPath) -> dict[str, "ObjectMeta | None"]:
    """The direct children of a prefix, by name. A nested prefix has None."""
    with request(folder) as store:
        listed = store.list_with_delimiter(folder.key)
    found = dict.fromkeys(listed["common_prefixes"]) | {meta["path"]: meta for meta in listed["objects"]}
    return {key.rpartition("/")[2]: meta for key, meta in found.items() if key != folder.key}


def descendants(folder: ObjectPath) -> Iterator[tuple[str, "ObjectMeta"]]:
    """Every object under a prefix, with its relative path.

    The empty `NAME/` that a console makes for a folder is left out. The client lists it as `NAME`, which is no object.
    """
    with request(folder) as store:
        for meta in itertools.chain.from_iterable(store.list(folder.key)):
            name = meta["path"][len(folder.key) :].lstrip("/")
            if name and (meta["size"] or head(folder / name)):
                yield name, meta


class RangeReader(io.RawIOBase):
    """An object as a file, of which only the parts that are read are fetched."""

    BLOCK = 1 << 17

    def __init__(self, path: ObjectPath, size: int) -> None:
        self._path, self._size, self._at, self._blocks = path, size, 0, dict[int, bytes]()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def _block(self, number: int) -> bytes:
        if number not in self._blocks:
            with request(self._path) as store:
                block = store.get_range(self._path.key, start=number * self.BLOCK, length=self.BLOCK)
            self._blocks[number] = bytes(block)
        return self._blocks[number]

    def readinto(self, buffer: Any) -> int:
        end = min(self._at + len(buffer), self._size)
        blocks = b"".join(map(self._block, range(self._at // self.BLOCK, -(-end // self.BLOCK))))
        part = blocks[self._at % self.BLOCK :][: max(end - self._at, 0)]
        buffer[: len(part)] = part
        self._at += len(part)
        return len(part)
