"""The types of the sources that the global stages pass to a region's steps."""

from typing import NamedTuple, Protocol

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.hydrology.network import Network
from worldbake_pipeline.terrain.hydrology.stream_burning import SegmentIndex


class GroundReader(Protocol):
    """The source `landscape`: float32 [z, x] metres before any detail, for any window, even one past the edge."""

    step: int  # world cells across a cell of the global grid
    spacing: int  # the same for the finest grid on which its valleys were cut
    has_sea: bool
    grid_shape: tuple[int, ...]

    def __call__(self, window: Window) -> Array: ...


class Waterways(NamedTuple):
    """The source `network`."""

    network: Network
    segments: SegmentIndex
    step: int  # world cells across a cell of the global grid
