"""Reading a world's rivers, lakes and deltas. While a world grows, its streams are in a file for each tile."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.store.files import StoredFile
from worldbake_pipeline.store.format.hdf5 import read_all
from worldbake_pipeline.store.format.land_patches import read_patch
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.terrain.diversions.courses import Diversions
from worldbake_pipeline.terrain.hydrology.joined_network import Table, join_streams
from worldbake_pipeline.terrain.reshaping.splicing import splice

PATCHED = "patched"  # the attribute of a network's file that has the patches of local reshaping in it


def table_of(datasets: Mapping[str, Array], group: str) -> dict[str, Array]:
    return {name.partition("/")[2]: column for name, column in datasets.items() if name.startswith(f"{group}/")}


def datasets_of(table: Mapping[str, Array], group: str) -> dict[str, Array]:
    return {f"{group}/{name}": column for name, column in table.items()}


def read_streams(folder: Path, stored: StoredFile) -> dict[str, Array]:
    return table_of(read_all(folder, stored, ["streams"])[0], "streams")


def _with_waters(
    network: Mapping[str, Array], change: Callable[[Table, Table], tuple[Table, Table]]
) -> dict[str, Array]:
    """The datasets of a network's file, after a change to its tables of rivers and lakes."""
    rivers, lakes = change(table_of(network, "rivers"), table_of(network, "lakes"))
    return {**network} | datasets_of(rivers, "rivers") | datasets_of(lakes, "lakes")


def with_streams(
    folder: Path, network: Mapping[str, Array], streams: Iterable[StoredFile], cell_size: float
) -> dict[str, Array]:
    """The datasets of a network's file, with some files' streams among its rivers."""
    tables = [read_streams(folder, stored) for stored in streams]
    return _with_waters(network, lambda rivers, lakes: join_streams(rivers, lakes, tables, cell_size))


def read_diversions(folder: Path, stored: StoredFile) -> Diversions:
    datasets = read_all(folder, stored)[0]
    return Diversions(datasets["removed"], table_of(datasets, "courses"))


def with_patches(
    folder: Path, network: Mapping[str, Array], patches: Iterable[StoredFile], cell_size: float
) -> dict[str, Array]:
    """The datasets of a network's file, as local reshaping leaves them."""
    read = [read_patch(folder, stored) for stored in patches]
    return _with_waters(network, lambda rivers, lakes: splice(rivers, lakes, read, cell_size))


def read_network(folder: Path, manifest: Manifest) -> dict[str, Array]:
    """The datasets of the network's file, with all streams that the world has so far, as its sites divert them."""
    (network, attributes), land = read_all(folder, manifest.network), manifest.land
    if land and land.stream_files:
        network = with_streams(folder, network, land.stream_files, manifest.cell_size)
    if land and "reshaping" in land.stages and PATCHED not in attributes:
        network = with_patches(folder, network, land.stages["reshaping"].files.values(), manifest.cell_size)
    if manifest.diversions:
        diversions, cell_size = read_diversions(folder, manifest.diversions), manifest.cell_size
        network = _with_waters(network, lambda rivers, lakes: diversions.applied_to_tables(rivers, lakes, cell_size))
    return network
