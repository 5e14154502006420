"""The path type that selects the object store backend."""

import os
from pathlib import Path, PosixPath, WindowsPath
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    _Path = Path
else:
    _Path = WindowsPath if os.name == "nt" else PosixPath  # `Path` itself takes subclasses from Python 3.12


class ObjectPath(_Path):
    """`s3://bucket/key`. It is joined and printed like any path, but only `store.files` can open it."""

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
