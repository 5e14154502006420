"""Requests to an S3-compatible store. Its address and keys are the usual AWS_* variables."""

import functools
import io
import itertools
import mimetypes
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from obstore import exceptions
from obstore.store import S3Store

from worldbake_pipeline.base.errors import UnavailableError, WorldbakeError
from worldbake_pipeline.store.files.object_path import ObjectPath

if TYPE_CHECKING:
    from obstore import ObjectMeta, PutMode

RETRIES, RETRY_SECONDS = 4, 10  # for each request, by the client. After that it is an `UnavailableError`.
MULTIPART_BYTES = 64 << 20  # bytes of the largest object that is sent in one request


class Fetched(NamedTuple):
    content: bytes
    tag: str  # its ETag


@functools.cache
def _client(bucket: str, endpoint: str) -> S3Store:
    return S3Store(
        bucket,
        client_options={"allow_http": endpoint.startswith("http://")},
        retry_config={"max_retries": RETRIES, "retry_timeout": timedelta(seconds=RETRY_SECONDS)},
    )


def endpoint() -> str:
    return os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT", "")


@contextmanager
def _request(path: ObjectPath) -> Iterator[S3Store]:
    """Translate the client's errors. None becomes a `StoreError`, which callers treat as a damaged or missing file."""
    try:
        yield _client(path.bucket, endpoint())
    except (exceptions.BaseError, FileNotFoundError) as error:
        text = str(error).partition("\n\nDebug source")[0]
        if "NoSuchBucket" in text:
            raise WorldbakeError(f"{path}: the store has no bucket called {path.bucket}") from None
        if isinstance(error, FileNotFoundError):
            raise
        status = re.search(r"status code: (4\d\d [A-Za-z ]*[a-z])", text)
        if status and not status[1].startswith(("408", "429")):
            raise WorldbakeError(f"{path}: the store refused it: {status[1]}. Check the AWS_* variables.") from None
        cause = text.splitlines()[0].rpartition(" - ")[2][:200]
        raise UnavailableError(f"{path}: the store does not answer: {cause}") from None


def head(path: ObjectPath) -> "ObjectMeta | None":
    with suppress(FileNotFoundError), _request(path) as store:
        return store.head(path.key)
    return None


def get(path: ObjectPath) -> Fetched | None:
    with suppress(FileNotFoundError), _request(path) as store:
        result = store.get(path.key)
        tag = result.meta["e_tag"] or ""
        return Fetched(bytes(result.bytes()), tag)
    return None


def stream(path: ObjectPath) -> Iterator[bytes]:
    """Raises FileNotFoundError if there is no such object."""
    with _request(path) as store:
        yield from store.get(path.key).stream()


def put(path: ObjectPath, content: bytes | Path) -> None:
    with _request(path) as store:
        size = len(content) if isinstance(content, bytes) else content.stat().st_size
        kind = {"Content-Type": mimetypes.guess_type(path.name)[0] or "application/octet-stream"}  # for a CDN
        store.put(path.key, content, attributes=kind, use_multipart=size > MULTIPART_BYTES)


def compare_and_swap(path: ObjectPath, content: bytes, tag: str | None) -> str | None:
    """Overwrite the object whose ETag is `tag`, or with None create it. Returns the new ETag, or None on a conflict.

    A request that timed out may have succeeded, in which case its retry conflicts. So a conflict is read back.
    """
    mode: PutMode = {"e_tag": tag} if tag else "create"
    with _request(path) as store, suppress(exceptions.PreconditionError, exceptions.AlreadyExistsError):
        return store.put(path.key, content, mode=mode)["e_tag"]
    return found.tag if (found := get(path)) and found.content == content else None


def delete(*paths: ObjectPath) -> None:
    if paths:
        with suppress(FileNotFoundError), _request(paths[0]) as store:
            store.delete([path.key for path in paths])


def children(folder: ObjectPath) -> dict[str, "ObjectMeta | None"]:
    """The direct children of a prefix, by name. A nested prefix has None."""
    with _request(folder) as store:
        listed = store.list_with_delimiter(folder.key)
    found = dict.fromkeys(listed["common_prefixes"]) | {meta["path"]: meta for meta in listed["objects"]}
    return {key.rpartition("/")[2]: meta for key, meta in found.items() if key != folder.key}


def descendants(folder: ObjectPath) -> Iterator[tuple[str, "ObjectMeta"]]:
    """Every object under a prefix, with its relative path.

    The empty `NAME/` that a console makes for a folder is left out. The client lists it as `NAME`, which is no object.
    """
    with _request(folder) as store:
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
            with _request(self._path) as store:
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
