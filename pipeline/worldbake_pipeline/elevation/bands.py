"""Choosing the band, variable or channel of a file that holds its heights."""

from collections.abc import Sequence
from pathlib import Path

from worldbake_pipeline.base.errors import InputError

# In order of preference.
HEIGHT_NAMES = ("elevation", "z", "height", "topo", "dem", "dtm", "altitude", "band1")


def list_bands(names: Sequence[str | None]) -> str:
    if not any(names):
        return f"1 to {len(names)}" if len(names) > 1 else "only 1"
    return f"{', '.join(f'{number} ({name})' if name else str(number) for number, name in enumerate(names, 1)):.300}"


def named_as_heights(names: Sequence[str | None]) -> int | None:
    """The index of the band whose name says that it holds heights, if any."""
    lowered = [(name or "").strip().lower() for name in names]
    return next((lowered.index(known) for known in HEIGHT_NAMES if known in lowered), None)


def band_index(path: Path, names: Sequence[str | None], band: int | str) -> int:
    """The index of the option `band`, which is a number from 1 or a name."""
    lowered = [(name or "").strip().lower() for name in names]
    if isinstance(band, int) and band <= len(names):
        return band - 1
    if isinstance(band, str) and band.strip() and band.strip().lower() in lowered:
        return lowered.index(band.strip().lower())
    raise InputError(f"{path}: band: there is no band {band!r:.40}; the file has {list_bands(names)}")
