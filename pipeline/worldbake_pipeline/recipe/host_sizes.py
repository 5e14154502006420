"""The tile sizes that hosts accept, and a world's `size` given as a host's name."""

import re
from typing import Any

TILE_SIZES = {
    "unity": (33, 65, 129, 257, 513, 1025, 2049, 4097),
    "unreal": (127, 253, 505, 1009, 2017, 4033, 8129),
    "godot": (256, 512, 1024, 2048, 4096, 8192),
}
# Terrain3D's regions. It holds this many each way, so a wider world needs larger ones.
REGION_SIZES, REGIONS_ACROSS = (256, 512, 1024, 2048), 32
DEFAULT_SIDE, LARGEST_SIDE = 2048, 131_072


def _whole_tiles(sides: tuple[int, ...]) -> list[int]:
    """World sides that need no padding: one tile of any size, or several of the second largest, the default."""
    return [*sides, *(side for side in range(1, LARGEST_SIDE + 1, sides[-2] - 1) if side > sides[-1])]


def _sides() -> dict[str, list[int]]:
    chunks = list(range(16, LARGEST_SIDE + 1, 16))
    return {
        "unity": _whole_tiles(TILE_SIZES["unity"]),
        "unreal": _whole_tiles(TILE_SIZES["unreal"]),
        "godot": sorted({size * count for size in REGION_SIZES for count in range(1, REGIONS_ACROSS + 1)}),
        "luanti": chunks,
        "minecraft": chunks,
    }


def resolve_host_size(size: Any) -> Any:
    """`unreal` or `unreal:4000` becomes the side nearest to 2048, or to 4000, that the host takes with no padding."""
    if not isinstance(size, str) or not (named := re.fullmatch(r"([a-z]{2,20})[\s:]*(\d{1,9})?", size.strip().lower())):
        return size
    sides, wanted = _sides(), int(named[2] or DEFAULT_SIDE)
    if named[1] not in sides:
        raise ValueError(f"must be a number, or one of the hosts {', '.join(sides)} (got {size})")
    if wanted > LARGEST_SIDE:
        raise ValueError(f"must be at most {LARGEST_SIDE:,} (got {wanted})")
    return min(sides[named[1]], key=lambda side: (abs(side - wanted), -side))
