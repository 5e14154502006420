"""The steps of a region, in order. Halos, keys and what a rebake can reuse all follow from this table."""

from worldbake_pipeline.bake.steps import earthworks, ground, life, structures, surface, towns, underground, voxels
from worldbake_pipeline.bake.steps.alluvium import lay_alluvium
from worldbake_pipeline.bake.steps.spec import CARVED, FLOWING, GROWN, STRATA, StepSpec, StepTable, with_painters
from worldbake_pipeline.life.caves.carving import CAVE_REACH
from worldbake_pipeline.life.foliage import FOLIAGE_REACH
from worldbake_pipeline.life.planting import WET_REACH
from worldbake_pipeline.terrain.geology.rock_model import ROCK_KEYS
from worldbake_pipeline.terrain.hydrology.shores import BANK_REACH
from worldbake_pipeline.terrain.surface.cover import WEATHER_LAYERS
from worldbake_pipeline.voxels.beds import BED_KEYS
from worldbake_pipeline.voxels.roads import ROADS_REACH
from worldbake_pipeline.voxels.undercuts import UNDERCUT_REACH

# What `grain` reads: the height of small features, such as banks and beaches.
GRAIN = "cell_size landscape.generated"
DETAIL = "seed cell_size detail droplets thermal masks.protected"  # what fine erosion reads

# fmt: off
REGION_STEPS: StepTable = with_painters((
    StepSpec("erode", ground.erode, reads="natural_ground region", writes="height droplets", facts="droplets",
        cached=True, uses=DETAIL),
    StepSpec("reshape", ground.erode_patches, reads="height landscape", writes="height", uses=DETAIL),
    StepSpec("level", ground.level, reads="height landscape environment", writes="height base even beach", uses=GRAIN,
        banded=True),
    StepSpec("deltas", ground.raise_deltas, reads="height base even network", writes="height base laid", uses=GRAIN,
        banded=True),
    StepSpec("dunes", ground.heap_dunes, reads="height base laid environment", writes="height laid",
        uses=f"seed climate.wind {GRAIN}", banded=True),
    StepSpec("seams", ground.meet_neighbours, reads="height base laid earlier_edges region",
        writes="height base laid edge", uses="size"),
    StepSpec("earthworks", earthworks.earthworks, reads="height base earthworks ways stride", writes="height",
        uses="seed cell_size"),
    StepSpec("fit_to_water", ground.fit_ground_to_water, reads="height base network earthworks stride",
        writes="height water_surface water_kind current alluvium",
        uses=f"{GRAIN} landscape.surveyed", reach=BANK_REACH, banded=True),
    StepSpec("paving", earthworks.paving, reads="height water_kind earthworks ways stride", writes="height drawn"),
    StepSpec("underground", underground.underground, reads="natural_environment scale", writes="underground",
        uses=f"life.caves life.ores life.blocks voxels.bare {ROCK_KEYS}"),
    StepSpec("siting", structures.siting, writes="placed",
        reads="survey natural_environment natural_network underground landmarks landscape",
        uses="seed features life.structures"),
    StepSpec("towns", towns.towns, reads="height drawn placed town_layouts", writes="height drawn placed"),
    StepSpec("footing", structures.footing, reads="height drawn water_surface placed scale", writes="height drawn",
        reach=BANK_REACH),
    StepSpec("beds", underground.beds, reads="scale", writes="beds", uses=BED_KEYS, banded=True),
    StepSpec("undercut", underground.undercut, writes="height water_surface water_kind cuts",
        reads="height water_surface water_kind drawn beds landscape environment scale earlier_edges",
        uses=f"masks.protected {BED_KEYS}", reach=UNDERCUT_REACH),
    StepSpec("normals", surface.normals, reads="height stride", writes="normal slopes", uses="cell_size", reach=1,
        banded=True),
    StepSpec("soil", surface.soil, reads="height slopes laid beach network", writes="soil", uses=GRAIN, banded=True),
    StepSpec("bars", lay_alluvium, reads="soil alluvium", writes="soil"),
    StepSpec("climate", life.climate, reads="height warmth stride", writes="temperature", uses="seed", banded=True),
    StepSpec("biomes", life.biomes, reads="temperature water_kind soil environment stride", writes="biome",
        uses="seed life.biomes", banded=True),
    StepSpec("zones", earthworks.zones, reads="temperature biome drawn water_kind base environment earthworks stride",
        writes="temperature biome drawn", uses="seed cell_size life.biomes"),
    StepSpec("custom_trees", structures.custom_trees, reads="height water_kind biome drawn placed scale",
        writes="placed drawn", uses="seed life.structures life.biomes", reach=structures.trees_reach),
    StepSpec("splat", surface.splat, reads="height slopes water_kind temperature biome land_range", writes="splat",
        uses="splat life.biomes", banded=True),
    StepSpec("cover", life.cover, reads="biome drawn stride", writes="grassy wooded",
        uses="seed life.biomes life.trees", banded=True),
    StepSpec("weather", surface.weather, reads="height water_surface water_kind slopes splat soil grassy wooded rain",
        writes=" ".join(WEATHER_LAYERS), uses=f"seed weather {GRAIN}", reach=surface.weather_reach, banded=True),
    StepSpec("materials", surface.materials, reads="splat splat2 sediment water_kind biome drawn stride",
        writes="splat splat2 material", uses="seed life.biomes", banded=True),
    StepSpec("columns", voxels.columns, reads="height water_surface scale", writes="ground_top water_top"),
    StepSpec("ores", underground.ores, reads="beds ground_top underground scale palette", writes="rock lodes",
        uses=f"life.ores voxels.bare {BED_KEYS}", paints="lodes", paint_order=CARVED),
    StepSpec("caves", underground.caves, writes="hollows cave_growth cave_mouth cave_sources", uses="seed fluids",
        reads="ground_top water_top drawn cuts rock underground scale palette earlier_edges region", reach=CAVE_REACH,
        paints="hollows", paint_order=CARVED),
    StepSpec("wetness", life.wetness, reads="water_kind", writes="water_apart", reach=WET_REACH, banded=True),
    StepSpec("plants", life.plants, writes="plants", uses="seed size life.biomes life.species voxels.bare", reach=3,
        reads="biome temperature material sediment water_kind cave_mouth puddles water_apart slopes vegetation "
              "ground_top water_top drawn earlier_edges", banded=True),
    StepSpec("figures", ground.figures, reads="height water_kind region", writes="figures", facts="figures"),
    StepSpec("settle", voxels.settle, reads="ground_top water_top scale palette region", writes="flow journal",
        facts="journal", uses="size fluids", reach=voxels.SETTLING_REACH, paints="flow", paint_order=FLOWING),
    StepSpec("foliage", life.foliage, reads="plants ground_top water_top scale palette", writes="foliage",
        uses="seed life.species", reach=FOLIAGE_REACH, paints="foliage", paint_order=GROWN),
    StepSpec("roadworks", earthworks.roadworks, reads="drawn ground_top water_top placed ways scale palette region",
        writes="decks placed road_lines", reach=ROADS_REACH, paints="decks"),
    StepSpec("structures", structures.structures, writes="buildings listed journal", uses="life.structures",
        reads="placed ground_top water_top hollows journal scale palette region", reach=structures.painting_reach,
        paints="buildings"),
    StepSpec("cave_plants", underground.cave_plants, reads="cave_growth buildings", writes="cave_plants",
        paints="cave_plants", paint_order=CARVED),
    StepSpec(STRATA, voxels.strata, writes="voxels", uses="voxels.soil life.biomes",
        reads="ground_top water_top material biome sediment rock palette"),
))
# fmt: on
