"""The toolkit's point queries against scipy's `map_coordinates`, in CPU time on one core.

They take turns, and the best of each counts. The points are scattered evenly over a map of noise, and are
asked for in one array, then one a call. The peer samples bilinearly: once for a height and four times for a
normal. It has no splat rules, so for weights and biomes it gives only the height and the normal that they need.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.ndimage import map_coordinates

import worldbake
from benchmarks.kernels import Row, best_seconds
from benchmarks.processes import option_parser
from worldbake_pipeline.base.jit import Array

Query = Callable[[Any, Any], Any]
SINGLE_CALLS = 2000


def peer_height(heights: Array, x: Any, z: Any) -> Array:
    return map_coordinates(heights, np.array([z, x]).reshape(2, -1), order=1, mode="nearest")


def peer_normal(heights: Array, x: Any, z: Any) -> Array:
    across = peer_height(heights, x - 1, z) - peer_height(heights, x + 1, z)
    down = peer_height(heights, x, z - 1) - peer_height(heights, x, z + 1)
    normals = np.stack([across, np.full_like(across, 2), down], axis=1)
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)


def queries(side: int, xs: Array, zs: Array) -> dict[str, tuple[Query, Query]]:
    """Ours and the peer's, by name, once both are seen to give the same answers at these points."""
    tiled = worldbake.TiledHeightMap(worldbake.FbmNoise(seed=1, frequency=4), relief=100)
    ground, mapper = worldbake.HeightMap(tiled.read(0, 0, side, side)), worldbake.SplatMapper(height_range=(0, 100))
    height, normal = (functools.partial(peer, ground.data) for peer in (peer_height, peer_normal))
    for terrain in (ground, tiled):
        np.testing.assert_allclose(terrain.height_at(xs, zs), height(xs, zs), atol=1e-4)
        np.testing.assert_allclose(terrain.normal_at(xs, zs), normal(xs, zs), atol=1e-4)

    def both(x: Any, z: Any) -> tuple[Array, Array]:
        return height(x, z), normal(x, z)

    return {
        "height_at": (ground.height_at, height),
        "normal_at": (ground.normal_at, normal),
        "sample_splat_weights_at": (functools.partial(worldbake.sample_splat_weights_at, ground, mapper), both),
        "sample_biome_at": (functools.partial(worldbake.sample_biome_at, ground, mapper), both),
        "height_at, tiled": (tiled.height_at, height),
    }


def _ask(query: Query, calls: list[tuple[Any, Any]]) -> None:
    for x, z in calls:
        query(x, z)


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--side", type=int, default=1024)
    parser.add_argument("--points", type=int, default=500_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    xs, zs = np.random.default_rng(1).uniform(1, arguments.side - 2, (2, arguments.points))
    singles = list(zip(xs[:SINGLE_CALLS].tolist(), zs[:SINGLE_CALLS].tolist(), strict=True))
    print("| query | points a call | ours (ns a point) | scipy (ns a point) | ratio |\n|---|---|---|---|---|")
    for name, pair in queries(arguments.side, xs, zs).items():
        for calls, each in (([(xs, zs)], xs.size), (singles, 1)):
            row = Row(name, "scipy", None, *(functools.partial(_ask, query, calls) for query in pair))
            ours, theirs = best_seconds(row, arguments.repeats) * 1e9 / (len(calls) * each)
            print(f"| {name} | {each:,} | {ours:,.0f} | {theirs:,.0f} | {theirs / ours:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
