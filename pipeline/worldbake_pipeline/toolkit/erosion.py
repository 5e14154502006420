"""Thermal and droplet erosion, for a bounded map and for any window of an unbounded one."""

from abc import abstractmethod

import numpy as np
from pydantic import Field

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.terms import Seed
from worldbake_pipeline.terrain.erosion import droplets
from worldbake_pipeline.terrain.erosion.free_droplets import rain_on
from worldbake_pipeline.terrain.erosion.thermal import slide
from worldbake_pipeline.toolkit.arguments import MAX_HEIGHT, Operator, check_heights
from worldbake_pipeline.toolkit.heightmap import HeightMap, Puddles, check_height_map

# Limits for an unbounded map: each iteration widens every tile's halo by a cell, and density is in drops per cell.
MAX_TILED_ITERATIONS, MAX_TILED_DENSITY = 512, 16


class Erosion(Operator):
    @abstractmethod
    def erode(self, ground: HeightMap) -> None:
        """Change the map in place. Borders are closed, so the sum of its heights stays the same."""

    @abstractmethod
    def _input_window(self, wanted: Window, span: int) -> Window:
        """The cells of an unbounded map on which the eroded `wanted` depends."""

    @abstractmethod
    def _apply(self, heights: Array, wanted: Window, span: int) -> None:
        """Erode in place. `heights` is float32 [z, x] over the window that `_input_window(wanted)` gives."""


class ThermalErosionSettings(Settings):
    iterations: int = Field(50, ge=0, le=100_000, description="Steps. Material moves a cell in each.")
    talus: float = Field(0.05, ge=0, le=MAX_HEIGHT, description="The stable difference in height between neighbours.")
    fraction: float = Field(0.25, gt=0, le=0.25, description="Share of the excess that moves in a step.")
    water_level: float = Field(0.0, ge=-MAX_HEIGHT, le=MAX_HEIGHT, description="The height of the water's surface.")
    underwater_talus: float = Field(0.1, ge=0, le=MAX_HEIGHT, description="The talus where both cells are under water.")


class ThermalErosion(Erosion, ThermalErosionSettings):
    """Ground steeper than its talus slides to its four neighbours."""

    def erode(self, ground: HeightMap) -> None:
        heights = check_height_map(ground)._current().copy()
        self._apply(heights, Window(0, 0, ground.width, ground.depth), ground.width)
        ground._take(heights, ground._puddles)

    def _input_window(self, wanted: Window, span: int) -> Window:
        if self.iterations > MAX_TILED_ITERATIONS:
            raise InputError(f"iterations: an unbounded map takes at most {MAX_TILED_ITERATIONS}")
        return wanted.grown(self.iterations)

    def _apply(self, heights: Array, wanted: Window, span: int) -> None:
        slide(heights, self.iterations, self.talus, self.fraction, self.water_level, self.underwater_talus)


class HydraulicErosionSettings(Settings):
    drops: int = Field(50_000, ge=0, le=2**31, description="Droplets on the map.")
    steps: int = Field(64, ge=1, le=1024, description="Cells that each one travels.")
    inertia: float = Field(0.05, ge=0, le=1, description="How much of its direction it keeps each step.")
    erosion: float = Field(0.3, ge=0, le=1, description="Share of its spare capacity that it takes each step.")
    deposition: float = Field(0.3, ge=0, le=1, description="Share of its excess that it drops each step.")
    evaporation: float = Field(0.02, ge=0, le=1, description="Share of its water that it loses each step.")
    capacity: float = Field(8.0, ge=0, le=64, description="Sediment that it carries for each unit of fall.")
    least_slope: float = Field(0.01, ge=0, le=1000, description="The fall that it is credited with on flat ground.")
    water_level: float = Field(
        0.0, ge=-MAX_HEIGHT, le=MAX_HEIGHT, description="At or below this it only drops sediment."
    )
    stall_speed: float = Field(0.05, ge=0, le=1000, description="A droplet that ends slower than this pools.")
    volume: float = Field(0.01, ge=0, le=1000, description="A new droplet's water, as a depth on one cell.")
    delta_radius: int = Field(1, ge=0, le=64, description="Cells over which sediment fans out under water.")


class HydraulicErosion(Erosion, HydraulicErosionSettings):
    """Droplets that cut gullies, fan their sediment out under water, and pool in hollows."""

    seed: Seed = Field(0, description="Decides where the droplets fall.")

    def _rain(self) -> droplets.DropletParams:
        names = ("capacity", "erosion", "deposition", "inertia", "water_level", "evaporation", "least_slope", "steps")
        return droplets.DropletParams(
            **{name: np.float32(getattr(self, name)) for name in names}, trailing=np.float32(1)
        )

    def erode(self, ground: HeightMap) -> None:
        heights = check_height_map(ground)._current()
        heights, water = rain_on(heights, self.seed, self.drops, self._rain(), self.stall_speed, self.delta_radius)
        water *= np.float32(self.volume)
        if ground._puddles:
            water += ground._puddles.depths
        ground._take(check_heights("the eroded heights", heights, copy=False), Puddles(water, self.water_level))

    def _input_window(self, wanted: Window, span: int) -> Window:
        if self.drops > MAX_TILED_DENSITY * span**2:
            raise InputError(
                f"drops: an unbounded map with a span of {span} takes at most {MAX_TILED_DENSITY * span**2:,}"
            )
        return droplets.pass_areas(wanted)[0]

    def _apply(self, heights: Array, wanted: Window, span: int) -> None:
        # Longer runs would all end at their patch's edge, and the patches would show as bands.
        rain = self._rain()._replace(steps=np.float32(min(self.steps, droplets.STEPS)))
        droplets.erode(heights, wanted, wanted, self.seed, self.drops / span**2, rain)
