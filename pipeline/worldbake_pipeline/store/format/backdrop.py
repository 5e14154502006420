"""The backdrop: coarse maps of a partly baked world's whole landscape, for pictures of the land that is not baked."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import Field

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.store.files import StoredFile, put
from worldbake_pipeline.store.format import overviews
from worldbake_pipeline.store.format.compression import pack_map
from worldbake_pipeline.store.format.hdf5 import file_image
from worldbake_pipeline.store.format.land import LAND
from worldbake_pipeline.store.format.layers import LAYERS

REDUCTIONS = (1, 4)
HEIGHT_MARGIN = 0.1  # of the range: room for the detail that regions add, so that growth seldom rescales tiles


class Backdrop(StoredFile):
    """The file has a dataset "N/LAYER" for each of `REDUCTIONS`, with a value for every (N·`step`)² cells."""

    step: int = Field(gt=0)
    layers: tuple[str, ...]
    lowest: float  # metres, with `HEIGHT_MARGIN`
    highest: float


def write_backdrop(folder: Path, maps: Mapping[str, Array], step: int) -> Backdrop:
    datasets = {
        f"{reduction}/{name}": pack_map(overviews.reduce(LAYERS[name], values, reduction))[0]
        for name, values in maps.items()
        for reduction in REDUCTIONS
    }
    stored = put(folder, f"{LAND}/backdrop", file_image(datasets))
    low, high = float(maps["height"].min()), float(maps["height"].max())
    margin = HEIGHT_MARGIN * (high - low)
    return Backdrop(**stored.model_dump(), step=step, layers=tuple(maps), lowest=low - margin, highest=high + margin)
