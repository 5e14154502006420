"""Sidecar files: .prj, .hdr, world files and a shapefile's. None of these formats can refer to another file."""

from pathlib import Path

WORLD_FILES = (".wld", ".tfw", ".tifw", ".pgw", ".pngw", ".jgw", ".jpgw", ".bpw", ".blw")
SIDECARS = (".prj", ".hdr", *WORLD_FILES)
SHAPEFILE_SIDECARS = (".dbf", ".cpg", ".prj")


def find_sidecar(path: Path, suffix: str) -> Path | None:
    """The file with the same stem and this suffix, in lower or upper case."""
    return next((other for other in map(path.with_suffix, (suffix, suffix.upper())) if other.is_file()), None)


def with_sidecars(path: Path) -> list[Path]:
    """The file, and then its sidecars."""
    suffixes = SHAPEFILE_SIDECARS if path.suffix.lower() == ".shp" else SIDECARS
    return [path, *filter(None, (find_sidecar(path, suffix) for suffix in suffixes if path.is_file()))]
