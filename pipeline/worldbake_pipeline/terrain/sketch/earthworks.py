"""A world's local features with their surveys, and finding those near a window."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import shapely

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.corridors import Corridor, segments_of, trace_corridor
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.built import Mound, Road, Zone
from worldbake_pipeline.recipe.features.drawn import DrawnFeature
from worldbake_pipeline.recipe.features.kinds import KINDS
from worldbake_pipeline.recipe.features.landforms import Peak
from worldbake_pipeline.terrain.sketch.geometry import Shape, bounding_box, centres, shape_of

# Cells beyond a site or a road in which earth is moved, and the slope at which its cuttings and embankments start.
SHOULDER, BATTER = 48, 0.4
# Cells by which a zone's border strays from its outline, and within which its warmth fades.
RAGGED, FEATHER = 56.0, 14.0
REACHES: dict[type[DrawnFeature], float] = {Mound: 0, Peak: 20, Zone: RAGGED + FEATHER}  # cells beyond their shapes
DRAPED_SHOULDER = 10


def outline_corridor(
    area: Shape, window: Window, stride: int, margin: float, batter: float = 0.0, height: float = 0.0
) -> Corridor:
    """The cells near an area's outline, on both sides of it."""
    rings = map(shapely.get_coordinates, shapely.get_rings(shapely.get_parts(area)))
    segments = [segments_of(np.insert(ring, 2, height, axis=1), 0) for ring in rings]
    return trace_corridor(np.vstack(segments), *centres(window, stride), margin, batter)


@dataclass(frozen=True)
class Earthwork:
    """A local feature with its survey. Peaks are listed too, since their summits are spared fine erosion."""

    feature: DrawnFeature
    # A site's height, or a road's `Way.stations`. A draped road that is too narrow to be given a bed has only x and z.
    survey: Any = None
    key: str = ""  # a hash of all that decides its effect

    @property
    def half_width(self) -> float:
        return self.feature.widest / 2 if isinstance(self.feature, Road) else 0.0

    def shape(self) -> Shape:
        return shapely.LineString(self.survey[:, :2]) if isinstance(self.feature, Road) else shape_of(self.feature)

    def box(self, whole: Window) -> Window:
        """All the cells that it sets."""
        if (shape := self.shape()).is_empty:
            return whole
        if isinstance(self.feature, Zone) and self.feature.exact:
            return bounding_box(shape, 0)
        shoulder = DRAPED_SHOULDER if isinstance(self.feature, Road) and self.feature.draped else SHOULDER
        return bounding_box(shape, REACHES.get(type(self.feature), shoulder + self.half_width))

    def edge(self, window: Window, stride: int, margin: float, batter: float = 0.0) -> Corridor:
        return outline_corridor(self.shape(), window, stride, margin, batter, self.survey or 0)


class StreamDiversions(Protocol):
    """See `terrain.diversions`."""

    def applied(self, segments: Array, window: Window, cell_size: float, stride: int) -> Array: ...

    def near(self, window: Window) -> Array: ...


class Earthworks:
    """A world's local features, each in the order of the recipe."""

    def __init__(self, whole: Window) -> None:
        self.whole, self.all, self._boxes = whole, list[Earthwork](), list[Window]()
        self._corners = np.empty((0, 4), np.int64)
        self.diversions: StreamDiversions | None = None

    @classmethod
    def from_record(cls, whole: Window, features: Sequence[Any], listed: Sequence[Sequence[Any]]) -> "Earthworks":
        """Each one listed is an index into `features`, or the keys of a feature of a map; its survey; and its key."""
        earthworks = cls(whole)
        for entry, survey, key in listed:
            feature = features[entry] if isinstance(entry, int) else KINDS[entry["kind"]].model_construct(**entry)
            earthworks.add(Earthwork(feature, np.array(survey) if isinstance(feature, Road) else survey, key))
        return earthworks

    def add(self, earthwork: Earthwork) -> None:
        self.all.append(earthwork)
        self._boxes.append(earthwork.box(self.whole))

    def truncate(self, count: int) -> None:
        """Forget all but the first `count`."""
        del self.all[count:], self._boxes[count:]
        self._corners = self._corners[:count]

    def near(
        self, window: Window, kind: type[DrawnFeature] = DrawnFeature, stride: int = 1
    ) -> Iterator[tuple[Earthwork, Window]]:
        """The earthworks that touch a window, each with the part of the window that it touches."""
        if added := [(box.x, box.z, box.east, box.south) for box in self._boxes[len(self._corners) :]]:
            self._corners = np.vstack([self._corners, added])
        cells, corners = window.scaled(stride), self._corners
        touch = (corners[:, :2] < (cells.east, cells.south)) & (corners[:, 2:] > (cells.x, cells.z))
        for number in np.flatnonzero(touch.all(axis=1)).tolist():
            earthwork, box = self.all[number], self._boxes[number]
            if isinstance(earthwork.feature, kind) and min((part := box.reduced(stride).clipped(window)).shape):
                yield earthwork, part
