"""The key `crs`, which says what the coordinates of features and outlines are."""

import re
from typing import Annotated

from pydantic import BeforeValidator

CELLS = "cells"


def crs_code(name: str) -> str | None:
    """`AUTHORITY:code` for that form, an EPSG number, or an OGC URN or URL. PROJ would open other names as files."""
    if re.fullmatch(r"(?i)(.*[:/])?(crs:?84h?|wgs ?84|lonlat|degrees)", name := name.strip()[:200]):
        return "EPSG:4326"
    found = re.fullmatch(r"(?i)(?:(?:.*[:/])?(epsg|esri|iau_2015)[:/](?:[\d.]*[:/])?)?(\d{4,9})", name)
    return f"{(found[1] or 'EPSG').upper()}:{found[2]}" if found else None


def _check_crs(name: object) -> str:
    if code := CELLS if str(name).strip().lower() == CELLS else crs_code(str(name)):
        return code
    raise ValueError(f"must be {CELLS}, lonlat, or a code such as EPSG:3857")


Crs = Annotated[str, BeforeValidator(_check_crs)]
