"""The steps of a region, in order. Halos, keys and what a rebake can reuse all follow from this table."""

from worldbake_pipeline.hydrology.shores import BANK_REACH
from worldbake_pipeline.steps import ground, surface, voxels
from worldbake_pipeline.steps.declared import Row, Table
from worldbake_pipeline.surface.cover import WEATHER_LAYERS

# What `grain` reads: the height of small features, such as banks and beaches.
GRAIN = "cell_size landscape.generated"

# fmt: off
REGION: Table = (
    Row("erode", ground.erode, reads="landscape region", writes="height droplets", facts="droplets", keep=True,
        uses="seed cell_size detail droplets thermal masks.protected"),
    Row("deltas", ground.raise_deltas, reads="height landscape network", writes="height base laid", uses=GRAIN),
    Row("fit_to_water", ground.fit, reads="height base network stride",
        writes="height water_surface water_kind current", uses=GRAIN, reach=BANK_REACH),
    Row("normals", surface.normals, reads="height stride", writes="normal slopes", uses="cell_size", reach=1),
    Row("splat", surface.splat, reads="height slopes water_kind land_range", writes="splat", uses="splat"),
    Row("soil", surface.soil, reads="height slopes laid network", writes="soil", uses=GRAIN),
    Row("weather", surface.weather, reads="height water_surface water_kind slopes splat soil rain stride",
        writes=" ".join(WEATHER_LAYERS), uses=f"seed weather {GRAIN}", reach=surface.weather_reach),
    Row("figures", ground.figures, reads="height water_kind region", writes="figures", facts="figures"),
    Row("settle", voxels.settle, reads="height water_surface scale region", writes="flow journal", facts="journal",
        uses="size fluids", reach=voxels.SETTLING_REACH),
    Row("strata", voxels.strata, reads="height water_surface splat splat2 sediment flow scale", writes="voxels",
        uses="voxels.soil voxels.palette"),
)
# fmt: on
