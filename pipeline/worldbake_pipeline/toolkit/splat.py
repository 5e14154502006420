"""`SplatMapper`: the four material weights, for a whole map or at any point."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.recipe.model import HEIGHT_RULES, SplatRule
from worldbake_pipeline.terrain.surface.splat import rule_table, splat_dry, weigh
from worldbake_pipeline.toolkit.arguments import MAX_HEIGHT, MIN_SPACING, check_number
from worldbake_pipeline.toolkit.heightmap import HeightMap, check_height_map
from worldbake_pipeline.toolkit.point_queries import Terrain

# For heights from 0 to 1. A bake's defaults are tuned to its own landscapes.
DEFAULT_RULES = tuple(map(SplatRule.model_validate, HEIGHT_RULES.values()))


class SplatMapper:
    """One rule for each of up to four channels: by default grass, dirt, rock and snow.

    `height_range` gives the heights that the rules call 0 and 1. Where no rule applies, the third channel has it all.
    """

    def __init__(self, rules: Sequence[SplatRule] | None = None, height_range: tuple[float, float] = (0, 1)) -> None:
        rules = DEFAULT_RULES if rules is None else rules
        if not (isinstance(rules, Sequence) and 0 < len(rules) <= 4 and all(isinstance(r, SplatRule) for r in rules)):
            raise InputError("rules: must be a list of one to four SplatRules")
        if np.shape(height_range) != (2,):
            raise InputError(f"height_range: must be two numbers (got {height_range!r:.60})")
        low = check_number("height_range", height_range[0], -MAX_HEIGHT, MAX_HEIGHT)
        high = check_number("height_range", height_range[1], low + MIN_SPACING, 2 * MAX_HEIGHT)
        self._rules, self._table = tuple(rules), rule_table(rules)
        self._low, self._per_unit = np.float32(low), np.float32(1 / (high - low))

    @property
    def rules(self) -> tuple[SplatRule, ...]:
        return self._rules

    def generate(self, ground: HeightMap) -> Array:
        """The weights as uint8 [z, x, 4]. Each cell's sum to exactly 255."""
        heights = check_height_map(ground)._current()
        packed = splat_dry(heights, np.float32(ground.scale), self._low, self._per_unit, self._table)
        return packed.view(np.uint8).reshape(*heights.shape, 4)

    def weights_at(self, ground: Terrain, x: ArrayLike, z: ArrayLike) -> Array:
        """The weights at world positions of a `HeightMap` or a `TiledHeightMap`, as float32 [..., 4] that sum to 1."""
        if not isinstance(ground, Terrain):
            check_height_map(ground)
        heights = np.asarray(ground.height_at(x, z), np.float32)
        weights, slopes = np.empty((4, heights.size), np.float32), 1 - ground.normal_at(x, z)[..., 1].ravel()
        weigh((heights.ravel() - self._low) * self._per_unit, slopes, self._table, weights)
        return weights.T.reshape(*heights.shape, 4)

    def biome_at(self, ground: Terrain, x: ArrayLike, z: ArrayLike) -> Any:
        """The channel with the largest weight, or the lowest of those that tie: an int, or uint8 [...] for arrays."""
        biomes = self.weights_at(ground, x, z).argmax(axis=-1)
        return biomes.astype(np.uint8) if biomes.ndim else int(biomes)


def _check_mapper(mapper: Any) -> SplatMapper:
    if not isinstance(mapper, SplatMapper):
        raise InputError(f"mapper: must be a SplatMapper, and comes after the map (got {mapper!r:.60})")
    return mapper


def sample_splat_weights_at(ground: Terrain, mapper: SplatMapper, x: ArrayLike, z: ArrayLike) -> Array:
    """The four weights at world positions, as float32 [..., 4]. The same as `mapper.weights_at(ground, x, z)`."""
    return _check_mapper(mapper).weights_at(ground, x, z)


def sample_biome_at(ground: Terrain, mapper: SplatMapper, x: ArrayLike, z: ArrayLike) -> Any:
    """The heaviest channel, 0 to 3, at world positions. The same as `mapper.biome_at(ground, x, z)`."""
    return _check_mapper(mapper).biome_at(ground, x, z)
