"""Detecting external links in users' HDF5 files, such as NetCDF-4."""

from pathlib import Path

import h5py


def is_self_contained(path: Path) -> bool:
    """False for an HDF5 file that links to another or keeps data in one, or that cannot be inspected."""
    if not h5py.is_hdf5(path):
        return True
    try:
        with h5py.File(path, "r") as file:
            if file.visititems_links(lambda _, link: not isinstance(link, h5py.HardLink | h5py.SoftLink) or None):
                return False
            return not file.visititems(
                lambda _, item: (isinstance(item, h5py.Dataset) and bool(item.external or item.is_virtual)) or None
            )
    except (OSError, RuntimeError, KeyError, TypeError, ValueError, SystemError):
        return False
