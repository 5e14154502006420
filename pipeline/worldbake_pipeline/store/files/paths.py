"""Where a world or an export lies: in a folder, or under a prefix of an S3-compatible store."""

import os
import re
from pathlib import Path, PosixPath, WindowsPath
from typing import TYPE_CHECKING, Self

from worldbake_pipeline.base.errors import InputError

# In a world's folder: what a bake keeps only to resume or to rebake. A game needs none of it.
BAKE_CACHE = "bake-cache"
WRITER_LEASE = ".turn"  # in an object store, the object that says who is writing
LEASE_SECONDS = 30.0  # for which a writer or a job may be silent before it counts as gone

if TYPE_CHECKING:
    _Path = Path
else:
    _Path = WindowsPath if os.name == "nt" else PosixPath  # `Path` itself takes subclasses from Python 3.12


class ObjectPath(_Path):
    """`s3://bucket/key`. It is joined and printed like any path, but only `store/files.py` can open it."""

    @property
    def bucket(self) -> str:
        return self.parts[1]

    @property
    def key(self) -> str:
        return "/".join(self.parts[2:])

    def absolute(self) -> Self:
        return self

    def __str__(self) -> str:
        return f"s3://{'/'.join(self.parts[1:])}"

    def __fspath__(self) -> str:
        raise TypeError(f"{self} is in an object store, and not on a disk")


def is_remote(path: Path | str) -> bool:
    return isinstance(path, ObjectPath)


def parse_location(given: str | os.PathLike[str]) -> Path:
    """A path or a URL, as a user gives it. The URL may have been through `Path`, which drops one of its slashes."""
    if isinstance(given, ObjectPath):
        return given
    if not (url := re.fullmatch(r"([A-Za-z][A-Za-z0-9+.-]+):[/\\]+(.*)", os.fspath(given), re.DOTALL)):
        return Path(given)
    scheme, parts = url[1].lower(), Path(url[2]).parts
    if scheme != "s3":
        raise InputError(f"{scheme}://{url[2]}: the only URLs that can be used are s3://BUCKET/PREFIX")
    if not (parts and re.fullmatch(r"[\w.-]+", parts[0], re.ASCII)) or ".." in parts or not url[2].isprintable():
        raise InputError("an s3 URL must be s3://BUCKET/PREFIX, with no .. in it. Keys go in the AWS_* variables.")
    return ObjectPath("s3:", *parts)
