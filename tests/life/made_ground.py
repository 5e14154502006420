"""The underground steps, run on ground that a test has made, so that nothing depends on generated land."""

import numpy as np

from tests.support import chunks_of
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.steps import underground, voxels
from worldbake_pipeline.fluids.baking import recipe_catalogue
from worldbake_pipeline.fluids.catalogue import compile_rules
from worldbake_pipeline.fluids.rule import distinct, restless_candidates
from worldbake_pipeline.fluids.volume import Volume
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.environment import FIELDS, Environment
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, SEA
from worldbake_pipeline.voxels.chunks import ChunkMaker
from worldbake_pipeline.voxels.columns import Columns
from worldbake_pipeline.voxels.runs import VoxelRuns
from worldbake_pipeline.voxels.scale import Scale


class MadeGround:
    """`heights` are square, and in blocks over the sea, which lies wherever they are negative."""

    step, has_sea, grid_shape = 1, True, (2, 2)

    def __init__(self, heights, sea_level=60, tall=160, **keys):
        self.heights, self.window = heights.astype(np.float32), Window.from_shape(heights.shape)
        sizes = {"size": len(heights), "sea_level": sea_level, "voxels.height": tall}
        self.recipe = load_recipe("island", {"seed": 1} | sizes | keys)
        self.catalogue, sea = recipe_catalogue(self.recipe), heights < 0
        coarse = np.ascontiguousarray(self.heights[2::4, 2::4])
        fields = {"smooth": coarse, "lowest": np.where(coarse < 0, np.float32(-1e6), coarse)}
        fields |= {"ashore": np.full_like(coarse, 99), "rainfall": np.ones_like(coarse)}
        scalars = dict.fromkeys(Environment._fields[: -len(FIELDS)], 0) | {"pitch": 4}
        self.values = {
            "environment": Environment(**scalars, **dict.fromkeys(FIELDS, coarse * 0) | fields),
            "scale": Scale(sea_level, 0.0, 1.0, tall),
            "palette": self.catalogue.block_ids,
            "landscape": self,
            "earlier_edges": None,
            "region": self.window,
            "height": self.heights,
            "water_surface": np.where(sea, 0, np.nan).astype(np.float32),
            "water_kind": np.where(sea, SEA, DRY).astype(np.uint8),
            "drawn": np.zeros((*heights.shape, 3), np.uint8),
        }
        self.values["natural_environment"] = self.values["environment"]
        self.run(underground.underground, underground.beds)

    def __call__(self, window):
        z, x = np.ogrid[window.z : window.south, window.x : window.east]
        return self.heights[z.clip(0, self.window.depth - 1), x.clip(0, self.window.width - 1)]

    def __getitem__(self, name):
        return self.values[name]

    def run(self, *steps):
        for step in steps:
            self.values |= step(self.window, self.values, self.recipe)
        return self

    def carve(self):
        return self.run(underground.undercut, voxels.columns, underground.ores, underground.caves)

    def maker(self, *names):
        none = np.zeros(self.window.shape, np.uint8)
        stone, runs = none + self["palette"]["stone"], [self[name] for name in names]
        assert all(isinstance(layer, VoxelRuns) for layer in runs)
        columns = Columns(self.window, self["ground_top"], self["water_top"], stone, stone, none)
        return ChunkMaker(columns, self["rock"], self["palette"]["water"], runs)

    def voxels(self, *names):
        """Blocks and water_meta, [2, y, z, x], with the named runs."""
        made = np.zeros((2, self["scale"].voxel_height, *self.window.shape), np.uint8)
        for place, chunk in chunks_of(self.maker(*names), self.window).items():
            made[:, *(slice(32 * at, 32 * at + 32) for at in place)] = chunk[:2]
        return made

    def restless(self, voxels, *names):
        """The cells that the recipe's own fluid rule would change."""
        rules = compile_rules(self.catalogue)
        volume = Volume(self.window, self["scale"].voxel_height, self.maker(*names).fill)
        return volume.propose(rules, distinct(restless_candidates(*voxels, rules.kinds, 0, 0)))[0].keys
