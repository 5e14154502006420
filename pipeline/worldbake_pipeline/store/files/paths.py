"""Parsing the location of a world or an export: a folder, or a prefix of an S3-compatible store."""

import os
import re
from pathlib import Path

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.store.files.object_path import ObjectPath

BAKE_CACHE = "bake-cache"  # in a world's folder: files kept only to resume or rebake. A game needs none of them.
INPUTS = "inputs"  # in a world's folder: copies of the files that its recipes name
WRITER_LEASE = ".turn"  # in an object store, the object that holds the writer lease
LEASE_SECONDS = 30.0  # how long a writer's or a job's lease lasts without renewal


def parse_location(given: str | os.PathLike[str]) -> Path:
    """Parse a path or a URL, as a user gives it."""
    return given if isinstance(given, ObjectPath) else parse_url(os.fspath(given)) or Path(given)


def parse_url(text: str) -> Path | None:
    """Parse an s3 URL, even one that has lost a slash to `Path`. Returns None for text that is no URL."""
    if not (url := re.fullmatch(r"([A-Za-z][A-Za-z0-9+.-]+):[/\\]+(.*)", text, re.DOTALL)):
        return None
    scheme, parts = url[1].lower(), Path(url[2]).parts
    if scheme != "s3":
        raise InputError(f"{scheme}://{url[2]}: the only URLs that can be used are s3://BUCKET/PREFIX")
    if not (parts and re.fullmatch(r"[\w.-]+", parts[0], re.ASCII)) or ".." in parts or not url[2].isprintable():
        raise InputError("an s3 URL must be s3://BUCKET/PREFIX, with no .. in it. Keys go in the AWS_* variables.")
    return ObjectPath("s3:", *parts)
