"""Growing or baking a world as another release might: with other constants in the land, the erosion and the streams.

python3 run.py python -m tests.bake.upgrading WORLD RELEASE X,Z,WIDTH,DEPTH ...
python3 run.py python -m tests.bake.upgrading WORLD land RECIPE
"""

import sys

from worldbake import bake, grow
from worldbake_pipeline.terrain.erosion import detail
from worldbake_pipeline.terrain.hydrology import tiers
from worldbake_pipeline.terrain.hydrology.channels import meanders
from worldbake_pipeline.terrain.landscape import sea_floor, uplift
from worldbake_pipeline.terrain.landscape.refinement import side_valleys

RELEASES = {
    "land": {(sea_floor, "DROWNING"): 4.0, (uplift, "PLAINS"): 3 * uplift.PLAINS},
    "erosion": {(detail, "CAPACITY"): 40.0, (detail, "SLOPE_ROUGHNESS"): 3 * detail.SLOPE_ROUGHNESS},
    "streams": {
        (detail, "CAPACITY"): 8.0,
        (side_valleys, "STEEPENING"): 2.8,
        (side_valleys, "BEND"): 2.6,
        (side_valleys, "CHANNEL"): 30,
        (meanders, "WAVELENGTH"): 28.0,
        (tiers, "SMALL_WORLD_TILE"): 512,
    },
}

if __name__ == "__main__":
    for (module, name), value in RELEASES[sys.argv[2]].items():
        setattr(module, name, value)
    for given in sys.argv[3:]:
        (bake(given, sys.argv[1]) if sys.argv[2] == "land" else grow(sys.argv[1], given)).close()
