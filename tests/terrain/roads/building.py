"""Roads on made-up ground, with cells and blocks of 1 m, built by the regions' own functions."""

import numpy as np

from tests.walking import Walker, shape_table
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.fluids.baking import recipe_catalogue
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.block_states import BlockIds
from worldbake_pipeline.terrain.hydrology.shores import highest_water_near
from worldbake_pipeline.terrain.roads.paving import grade_roads, pave_roads
from worldbake_pipeline.terrain.sketch.drawn_layer import BUILT, ROAD
from worldbake_pipeline.terrain.sketch.earthworks import Earthworks
from worldbake_pipeline.terrain.sketch.surveying import Surveyor
from worldbake_pipeline.voxels.columns import column_tops
from worldbake_pipeline.voxels.roads import road_voxels
from worldbake_pipeline.voxels.runs import run_voxels
from worldbake_pipeline.voxels.scale import Scale

SCALE = Scale(0, 0.0, 1.0, 192)


def with_banks(ground, surface):
    return np.where(np.isnan(surface), np.maximum(ground, highest_water_near(surface)), ground)


def surveyor_of(ground, surface=None):
    surface = np.full(ground.shape, np.nan, np.float32) if surface is None else surface.astype(np.float32)
    ground, whole = with_banks(ground.astype(np.float32), surface), Window.from_shape(ground.shape)
    return Surveyor(
        Earthworks(whole), lambda w: (ground[w.within(whole)], surface[w.within(whole)]), 1.0, 1.0, (4, 180)
    )


class BuiltRoads:
    def __init__(self, surveyor, ways):
        whole, recipe = surveyor.earthworks.whole, load_recipe("island", {})
        self.names, (self.natural, surface) = list(recipe_catalogue(recipe).palette), surveyor.sample(whole)
        wet, self.ways = np.isfinite(surface), ways
        graded = with_banks(np.where(wet, self.natural, grade_roads(self.natural, ways, whole, 1, 1.0)), surface)
        self.heights, drawn = pave_roads(graded, wet, ways, whole, 1)
        assert np.array_equal(with_banks(self.heights, surface), self.heights), "a bank was cut"
        self.built, (self.ground, self.water) = drawn[..., BUILT], column_tops(SCALE, self.heights, surface)
        maps = {"drawn": drawn, "ground_top": self.ground, "water_top": self.water}
        runs = road_voxels(ways, maps, whole, SCALE, BlockIds(self.names, recipe.life.blocks, ("water",)))
        y, (air, water, stone) = (
            np.arange(SCALE.voxel_height)[:, None, None],
            map(self.names.index, ("air", "water", "stone")),
        )
        self.blocks = np.where(
            y <= self.ground, np.uint8(stone), np.where(y <= self.water, np.uint8(water), np.uint8(air))
        )
        x, y, z, blocks = run_voxels(runs, whole)
        self.blocks[y, z, x] = blocks
        # States are left out, since the only top slabs hang under arches.
        self.shapes = shape_table({name: recipe.life.blocks[name] for name in self.names})[self.blocks, 0]

    def where(self, name):
        return self.blocks == self.names.index(name)

    def unwalked(self):
        """The stations that cannot be reached from the first along the roads, without a jump."""
        stations = np.vstack([way.stations for way in self.ways])
        x, z, height, _ = stations[0]
        reached = Walker().add(self.shapes, where=self.built >= ROAD).reached((x, round(height) + 1, z))
        return [(x, z) for x, z, _, _ in stations.round(1).tolist() if reached.distance(x, z) > 1.5]

    def share_within(self, metres):
        """Of the road's cells, those that lie so near to the natural ground."""
        return np.mean(np.abs(self.heights - self.natural)[self.built == ROAD] <= metres)
