"""Checking that a real place has kept its surveyed shape, within the limits that its bake stored.

The limits are four maps, each cell of which covers `step`² world cells: `lowest_ground` for dry cells, `lowest_bed` for
wet ones, `highest_ground` for dry cells that hold back no water, and `highest_river` for a river's surface. A world
without them, such as a generated one, is not checked.
"""

from pathlib import Path

import numpy as np

from worldbake_pipeline.check.map_window import MapWindow
from worldbake_pipeline.check.violations import Violations
from worldbake_pipeline.edits.surface_update import SURFACE_MAPS
from worldbake_pipeline.grids.focal import focal_any
from worldbake_pipeline.store.format.hdf5 import read_all
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.terrain.hydrology.shores import BANK_REACH, highest_water_near
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, RIVER


class SurveyCheck:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._limits, self._attributes = (
            read_all(folder, manifest.ground_limits) if manifest.ground_limits else ({}, {})
        )

    def check(self, found: Violations, tile: MapWindow) -> None:
        """`tile` has its maps as they were baked, before any edit."""
        if not self._limits:
            return
        window, step = tile.window, int(self._attributes["step"])
        cells = np.ix_(np.arange(window.z, window.south) // step, np.arange(window.x, window.east) // step)
        limit = {name: heights[cells] for name, heights in self._limits.items()}
        height, surface, kind = (tile.inner(tile.maps[name]) for name in SURFACE_MAPS)
        is_bank = height <= tile.inner(highest_water_near(tile.maps["water_surface"]))
        if (unbaked := tile.coverage.unbaked(tile.around)) is not None:  # its water may lie there
            is_bank |= tile.inner(focal_any(unbaked, BANK_REACH))
        for violation, wrong in (
            ("dry ground is cut below its survey", (kind == DRY) & (height < limit["lowest_ground"])),
            ("a bed is cut deeper than the survey could have missed", (kind != DRY) & (height < limit["lowest_bed"])),
            ("ground is raised above its survey", ~is_bank & (height > limit["highest_ground"]) & (kind != RIVER)),
            ("a river runs above its survey", (kind == RIVER) & (surface > limit["highest_river"])),
        ):
            found.add_where(violation, wrong, window)
