"""The tiers in which a world is refined, and the tiles of each that some regions depend on.

A tier takes the ground and the rivers of the one before as given, and adds finer valleys and smaller streams. Each
stream belongs to the tile that holds its outlet, and that tile makes all of it. So nothing joins tiles afterwards,
and a tile is the same whichever others exist. A tier's streams are short, since longer ones were found before it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from worldbake_pipeline.grids.window import Window, covering_tiles
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology.river_table import TRUNK, catchment
from worldbake_pipeline.terrain.landscape.global_grid import FINEST, grid_step, refinement_step
from worldbake_pipeline.terrain.landscape.refinement.side_valleys import grids_for

MAX_RATIO = 8  # between the spacings at which a tier starts and ends
# A tile's margin: this many cells of the grid on which the given rivers were traced, and at least so many world cells.
MARGIN, LEAST_MARGIN = 24, 192
# The last tier's tiles lie half a side off the regions' lattice, so that a region and its halo need only four.
FINE_TILE, COARSE_TILE = 1024, 4096
# A world up to this side is usually baked whole, and larger tiles spend less on their margins.
SMALL_WORLD, SMALL_WORLD_TILE = 4096, 2048
VALLEY_REACH = 24  # cells from a stream within which it shapes the ground, and twice that before the last tier
REGION_HALO = 96  # cells, as far as a region's steps usually ask for streams


class Tier(NamedTuple):
    start: int  # world cells across a cell of its first level
    end: int  # and of its last
    traced: int  # and of the grid on which the smallest given rivers were traced
    catchment: float  # the water at which its streams start, in world cells
    side: int  # of its tiles, in world cells
    offset: int  # of their lattice

    @property
    def stage(self) -> str:
        return "refinement" if self.end == FINEST else f"refinement_{self.end}"

    @property
    def margin(self) -> int:
        """World cells past a tile that its streams may run."""
        return max(MARGIN * self.traced, LEAST_MARGIN)

    @property
    def reach(self) -> int:
        return self.margin + VALLEY_REACH * (1 if self.end == FINEST else 2)

    def tiles(self, windows: Sequence[Window], whole: Window) -> list[Window]:
        """The tiles that some windows touch, in rows."""
        return covering_tiles(windows, self.side, whole, self.offset)

    def context(self, tile: Window, whole: Window) -> Window:
        """The world cells whose ground and rivers a tile takes as given."""
        first = grids_for(tile.grown(self.margin).clipped(whole), whole, self.start, self.end)[0]
        return first.window.scaled(self.start).clipped(whole)


def refinement_tiers(recipe: SizedRecipe) -> list[Tier]:
    """Coarsest first. There are none if the global grid is fine enough."""
    tiers, start, traced = [], refinement_step(recipe), grid_step(recipe)
    while start > MAX_RATIO:
        end = max(start // MAX_RATIO, MAX_RATIO)
        least, side = max(catchment(recipe), TRUNK * end**2), COARSE_TILE * end // MAX_RATIO
        tiers.append(Tier(start, end, traced, least, side, 0))
        start = traced = end
    lattice = (SMALL_WORLD_TILE, 0) if max(recipe.size) <= SMALL_WORLD else (FINE_TILE, FINE_TILE // 2)
    return [*tiers, Tier(start, FINEST, traced, catchment(recipe), *lattice)] if start > FINEST else []


def tiles_for_regions(recipe: SizedRecipe, regions: Sequence[Window]) -> dict[Tier, list[Window]]:
    """Each tier's tiles that some regions depend on, coarsest tier first."""
    whole, wanted = Window(0, 0, *recipe.size), [region.grown(REGION_HALO) for region in regions]
    tiles = dict[Tier, list[Window]]()
    for tier in reversed(refinement_tiers(recipe)):
        tiles = {tier: tier.tiles([window.grown(tier.reach) for window in wanted], whole)} | tiles
        wanted = [tier.context(tile, whole) for tile in tiles[tier]]
    return tiles
