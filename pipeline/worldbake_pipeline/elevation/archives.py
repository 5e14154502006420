"""Expanding the files, archives and folders that a recipe names into plain elevation files."""

import gzip
import io
import lzma
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.elevation.formats.ascii_grid import is_ascii_grid
from worldbake_pipeline.elevation.formats.gdal_formats import PICTURES
from worldbake_pipeline.elevation.formats.sidecars import SIDECARS
from worldbake_pipeline.elevation.raster import check_readable

ARCHIVES = (".zip", ".gz", ".tgz", ".tar")
MAX_UNPACKED = 2 << 30  # bytes, of all the archives that one `file` names
MAX_TILES, MAX_MEMBERS = 400, 10_000
COPY_BYTES = 1 << 20
# Masks and counts that ASTER, ALOS and Copernicus ship beside each tile of heights.
COMPANION = re.compile(r"_(num|msk|stk|wbm|edm|flm|hem)$", re.IGNORECASE)
CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    gzip.BadGzipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    ValueError,
)

Member = tuple[str, int, IO[bytes] | gzip.GzipFile]  # a name, the size that it claims, and its content


def _is_hidden(name: PurePosixPath | Path) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in name.parts)


def _elevation_files(files: Sequence[Path], suffixes: Collection[str]) -> list[Path]:
    """Filter out a download's extras: text notes, companion masks, and pictures unless nothing else is there."""
    files = [file for file in files if file.suffix.lower() in suffixes]
    files = [file for file in files if file.suffix.lower() != ".txt" or is_ascii_grid(file)]
    files = [file for file in files if not COMPANION.search(file.stem)] or files
    return sorted([file for file in files if file.suffix.lower() not in PICTURES] or files)


def _copy_limited(content: IO[bytes] | gzip.GzipFile, file: IO[bytes], budget: int) -> int:
    """Copy at most `budget` bytes, whatever size the archive declares. Returns the budget left."""
    while piece := content.read(COPY_BYTES):
        if (budget := budget - file.write(piece)) < 0:
            raise OverflowError
    return budget


def _tar_members(file: IO[bytes]) -> Iterator[Member]:
    with tarfile.open(fileobj=file, mode="r:") as tar:
        for member in tar:
            content = tar.extractfile(member) if member.isfile() else None
            yield (member.name, member.size, content) if content else ("", 0, io.BytesIO())


def _members(path: Path, budget: int) -> Iterator[Member]:
    """The archive's members. Folders and links get an empty name."""
    with path.open("rb") as packed:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(packed) as archive:
                for entry in archive.infolist():
                    with archive.open(entry) as content:
                        yield "" if entry.is_dir() else entry.filename, entry.file_size, content
        elif path.suffix.lower() == ".tar":
            yield from _tar_members(packed)
        elif path.name.lower().endswith((".tgz", ".tar.gz")):
            with tempfile.TemporaryFile() as tar:  # unzipped first, so that the limit holds for its headers too
                _copy_limited(gzip.GzipFile(fileobj=packed), tar, budget)
                tar.seek(0)
                yield from _tar_members(tar)
        else:
            yield path.stem, 0, gzip.GzipFile(fileobj=packed)


def _unpack(path: Path, folder: Path, suffixes: Collection[str], budget: int) -> tuple[list[Path], int]:
    """Write the members with one of the suffixes into the folder. Returns them, and the bytes of `budget` left.

    Raises OverflowError when the budget is exceeded.
    """
    written = []
    for count, (name, size, content) in enumerate(_members(path, budget)):
        if count == MAX_MEMBERS:
            raise InputError(f"{path}: holds more than {MAX_MEMBERS:,} files")
        # Sanitize the name, so that the file stays inside the folder.
        inner = PurePosixPath(*(part for part in re.split(r"[/\\:]", name) if part.strip(". ")))
        if inner.suffix.lower() not in suffixes or _is_hidden(inner):
            continue
        if size > budget:
            raise OverflowError
        written.append(folder / inner)
        written[-1].parent.mkdir(parents=True, exist_ok=True)
        with written[-1].open("wb") as file:
            budget = _copy_limited(content, file, budget)
    return list(dict.fromkeys(written)), budget


def expand_folders(paths: Sequence[Path], suffixes: Collection[str]) -> list[Path]:
    """The paths, with each folder replaced by the files under it that have one of the suffixes or are archives."""
    files = []
    for path in paths:
        if not path.is_dir() or path.suffix.lower() in suffixes:
            files.append(path)
            continue
        inside = [file for file in path.rglob("*") if not _is_hidden(file.relative_to(path)) and file.is_file()]
        inside = _elevation_files(inside, (*suffixes, *ARCHIVES))
        if not inside:
            raise InputError(f"{path}: the folder holds no elevation file")
        files += inside
    if len(files) > MAX_TILES:
        raise InputError(f"{paths[0]}: {len(files):,} tiles, and at most {MAX_TILES} can be joined")
    return files


@contextmanager
def unpack_archives(
    paths: Sequence[Path], suffixes: Collection[str], budget: int = MAX_UNPACKED
) -> Iterator[list[Path]]:
    """Yield the files that have one of the suffixes. Archives are unpacked, sidecars too, into temporary folders.

    In an `InputError` raised within the context, a temporary path is replaced by its archive's.
    """
    files, folders, limit = list[Path](), dict[str, Path](), f"{budget / 2**20:,.4g} MiB"
    with ExitStack() as stack:
        for path in expand_folders(paths, suffixes):
            if path.suffix.lower() not in ARCHIVES:
                files.append(path)
                continue
            check_readable(path)
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
            try:
                members, budget = _unpack(path, folder, (*suffixes, *SIDECARS), budget)
            except InputError:
                raise
            except OverflowError:
                raise InputError(f"{path}: unpacks to more than the limit of {limit}; unpack it yourself") from None
            except CORRUPTION_ERRORS:
                raise InputError(f"{path}: not an archive of its kind, or it is cut short or damaged") from None
            except (OSError, RuntimeError) as error:  # a full disk, a password, or a rare compression
                raise InputError(f"{path}: cannot be unpacked: {getattr(error, 'strerror', None) or error}") from None
            if not (members := _elevation_files(members, suffixes)):
                raise InputError(f"{path}: holds no elevation file; their names end in one of {', '.join(suffixes)}")
            files, folders[str(folder)] = expand_folders([*files, *members], suffixes), path
        try:
            yield files
        except InputError as error:
            if not any(name in str(error) for name in folders):
                raise
            names = "|".join(map(re.escape, folders))
            raise InputError(re.sub(names, lambda found: str(folders[found[0]]), str(error))) from None
