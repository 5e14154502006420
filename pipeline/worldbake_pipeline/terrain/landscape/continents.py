"""An outline of several continents, with oceans between them and chains of islands in the oceans."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import distance_to
from worldbake_pipeline.grids.flow_routing import border
from worldbake_pipeline.grids.noise import fractal, warped
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.resample import blur, smoothstep, upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.landscape.provinces import broad_grid

# A plate's reach varies by this share, so that continents differ in size.
UNEVENNESS = 0.45
# As shares of a plate's side: the spacing of the islands in a chain, and the chain's half-width.
ISLAND_SPACING, CHAIN_WIDTH = 0.075, 0.035


def _plates(seed: int, count: int, grid: Window) -> Array:
    """Float32 [z, x]: about the cells to the nearest edge of a plate or of the map. Plates are Voronoi cells."""
    south, east = (axis.astype(np.float32) for axis in np.mgrid[: grid.depth, : grid.width])
    draws = (uniform(subkey(seed, "plates"), np.arange(count), np.full(count, row)) for row in range(3))
    x, z, reach = next(draws) * grid.width, next(draws) * grid.depth, 1 + UNEVENNESS * (next(draws) - 0.5)

    def distances() -> Array:
        return np.hypot(east - x[:, None, None], south - z[:, None, None]) / reach[:, None, None]

    for _ in range(4):  # Lloyd's relaxation spreads the plates out
        owners = distances().argmin(axis=0).ravel()
        cells = np.bincount(owners, minlength=count).clip(1)
        x, z = (np.bincount(owners, axis.ravel(), count) / cells for axis in (east, south))
    edge = 1.5 * np.minimum(np.minimum(east, grid.width - 1 - east), np.minimum(south, grid.depth - 1 - south))
    if count > 1:
        nearest = np.sort(distances(), axis=0)
        edge = np.minimum(edge, (nearest[1] - nearest[0]) / 2)
    return blur(edge.astype(np.float32), 12)


def continental_coast(recipe: SizedRecipe, grid: Window) -> Array:
    """A `Tectonics.coast` field. Each plate carries one continent, and arcs of islands lie off their shores."""
    seed, count, (broad, stride, side) = recipe.seed, recipe.geology.continents or 1, broad_grid(grid.shape)
    span = side / count**0.5

    def noise(name: str, share: float, octaves: int, persistence: float = 0.5) -> Array:
        return fractal(subkey(seed, name), broad, max(span * share, 2), octaves, persistence)

    plates = warped(seed, "plate warp", _plates(seed, count, broad) / np.float32(span), span * 0.75, span * 0.16)
    dome = 1.3 * np.tanh(4 * plates) * (1 - 0.6 * recipe.geology.scatter) + 0.58 * noise("peninsulas", 0.5, 3, 0.8)
    dome -= 0.8 * smoothstep(0.05, 0, plates)  # keeps a strait open between two plates
    east = np.linspace(-1, 1, broad.width, dtype=np.float32)[None, :]
    south = np.linspace(-1, 1, broad.depth, dtype=np.float32)[:, None]
    inside = (1 - east**16) * (1 - south**16)
    dome -= 0.2 / (inside + np.float32(0.04))
    margin = (1.04 - (east**4 + south**4) ** 0.25) * side / (2 * span) + 0.17 * noise("margins", 0.36, 3)
    dome -= smoothstep(0.2, -0.05, margin)  # or the map's edge would cut a coast off straight
    # Some coasts are smooth, and others are broken into sounds and skerries.
    ragged = upsample(0.14 + 0.2 * smoothstep(-0.5, 0.7, noise("ragged coasts", 0.5, 2)), stride, grid)
    bays = fractal(subkey(seed, "bays"), grid, max(span * stride * 0.13, 2), 8, 0.58)
    coast = upsample(dome, stride, grid) + ragged * bays
    level = np.quantile(coast[::stride, ::stride], 1 - recipe.landscape.land)

    lines = warped(seed, "arc warp", noise("arcs", 0.62, 1), span * 0.3, span * 0.02)
    aside = np.abs(lines) / (blur(np.hypot(*np.gradient(lines)).astype(np.float32), 8) * span + np.float32(0.3))
    chains = smoothstep(2 * CHAIN_WIDTH, 0, aside) * smoothstep(0.35, 0.75, inside) * smoothstep(0, 0.25, level - dome)
    islands = 1.5 * (upsample(chains, stride, grid) - 1) + 0.25 * bays
    islands += 0.6 * fractal(subkey(seed, "islands"), grid, max(span * stride * ISLAND_SPACING, 2), 6, 0.5)
    coast = np.maximum(coast - level, 0.5 * islands)
    shore = np.minimum(8 * upsample(inside, stride, grid) - 1.6, 0.5 * (distance_to(border(grid.shape)) - 3))
    return np.minimum(coast, shore).astype(np.float32)  # even where nearly all is land, the edge is sea
