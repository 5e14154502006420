"""Bake game worlds, and read them. This package is the whole public interface.

Names load on first use, so that importing it costs next to nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from worldbake._baking import bake, draft
    from worldbake._exporting import export
    from worldbake._growing import grow
    from worldbake._repairing import repair
    from worldbake._weather import run_weather
    from worldbake_pipeline.bake.steps.user_step import Step
    from worldbake_pipeline.bake.steps.user_voxels import Voxels
    from worldbake_pipeline.base.errors import InputError, NotBakedError, StoreError, WorldbakeError
    from worldbake_pipeline.recipe.model import SplatRule
    from worldbake_pipeline.store.format.layers import Layer
    from worldbake_pipeline.store.reading.world import World, open_world
    from worldbake_pipeline.terrain.surface.saturation import WeatherMap
    from worldbake_pipeline.toolkit.drainage import fill_depressions, flow_accumulation
    from worldbake_pipeline.toolkit.erosion import HydraulicErosion, ThermalErosion
    from worldbake_pipeline.toolkit.erosion_maps.reading import ErosionMaps
    from worldbake_pipeline.toolkit.generators import DiamondSquare, FbmNoise, VoronoiTerracing
    from worldbake_pipeline.toolkit.heightmap import HeightMap
    from worldbake_pipeline.toolkit.splat import SplatMapper, sample_biome_at, sample_splat_weights_at
    from worldbake_pipeline.toolkit.tiled import TiledHeightMap

_MODULES = {
    "InputError": "worldbake_pipeline.base.errors",
    "NotBakedError": "worldbake_pipeline.base.errors",
    "StoreError": "worldbake_pipeline.base.errors",
    "WorldbakeError": "worldbake_pipeline.base.errors",
    "Step": "worldbake_pipeline.bake.steps.user_step",
    "Voxels": "worldbake_pipeline.bake.steps.user_voxels",
    "Layer": "worldbake_pipeline.store.format.layers",
    "World": "worldbake_pipeline.store.reading.world",
    "ErosionMaps": "worldbake_pipeline.toolkit.erosion_maps.reading",
    "open_world": "worldbake_pipeline.store.reading.world",
    "bake": "worldbake._baking",
    "draft": "worldbake._baking",
    "grow": "worldbake._growing",
    "repair": "worldbake._repairing",
    "run_weather": "worldbake._weather",
    "WeatherMap": "worldbake_pipeline.terrain.surface.saturation",
    "export": "worldbake._exporting",
    "SplatRule": "worldbake_pipeline.recipe.model",
    "HydraulicErosion": "worldbake_pipeline.toolkit.erosion",
    "ThermalErosion": "worldbake_pipeline.toolkit.erosion",
    "fill_depressions": "worldbake_pipeline.toolkit.drainage",
    "flow_accumulation": "worldbake_pipeline.toolkit.drainage",
    "DiamondSquare": "worldbake_pipeline.toolkit.generators",
    "FbmNoise": "worldbake_pipeline.toolkit.generators",
    "VoronoiTerracing": "worldbake_pipeline.toolkit.generators",
    "HeightMap": "worldbake_pipeline.toolkit.heightmap",
    "SplatMapper": "worldbake_pipeline.toolkit.splat",
    "sample_biome_at": "worldbake_pipeline.toolkit.splat",
    "sample_splat_weights_at": "worldbake_pipeline.toolkit.splat",
    "TiledHeightMap": "worldbake_pipeline.toolkit.tiled",
}
__all__ = [
    "DiamondSquare",
    "ErosionMaps",
    "FbmNoise",
    "HeightMap",
    "HydraulicErosion",
    "InputError",
    "Layer",
    "NotBakedError",
    "SplatMapper",
    "SplatRule",
    "Step",
    "StoreError",
    "ThermalErosion",
    "TiledHeightMap",
    "VoronoiTerracing",
    "Voxels",
    "WeatherMap",
    "World",
    "WorldbakeError",
    "bake",
    "draft",
    "export",
    "fill_depressions",
    "flow_accumulation",
    "grow",
    "open_world",
    "repair",
    "run_weather",
    "sample_biome_at",
    "sample_splat_weights_at",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'worldbake' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
