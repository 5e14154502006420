"""The layer type and the built-in layers. A world's manifest lists those that it has."""

from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Literal, NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE

TILE = 256  # cells across a stored chunk of a map
CHUNK = 32  # voxels along a chunk's edge
ChunkIndex = tuple[int, int, int]  # y, z and x, in chunks from the world's corner


class ChunkBatch(NamedTuple):
    contents: Array  # [row, layer, y, z, x], with the first of `VOXEL_LAYERS`
    places: Array  # int64 [n, 3]: chunk indexes
    rows: Array  # int64 [n]: the row of `contents` at each place


@dataclass(frozen=True)
class Layer:
    """A map that a world stores: its name, its numpy type, and a sentence on what its values mean."""

    name: str
    dtype: str
    meaning: str
    channels: int = 0  # values in each cell; 0 means a single value, with no channel axis
    _: KW_ONLY
    voxels: bool = False
    # How four cells become one in an overview.
    reduction: Literal["mean", "shares", "level", "kind", "sample"] = "mean"

    def __post_init__(self) -> None:
        with suppress(TypeError):  # a type that numpy does not know is refused when a step writes it
            object.__setattr__(self, "dtype", np.dtype(self.dtype).name)

    @property
    def bytes_per_cell(self) -> int:
        return np.dtype(self.dtype).itemsize * (self.channels or 1)

    @property
    def channel_shape(self) -> tuple[int, ...]:
        return (self.channels,) if self.channels else ()


GROUND_TYPES = "0 rock, 1 soil, 2 sand, 3 mud, 4 wet rock, 5 wet sand, 6 under water."
DRAWN = (
    "Local features: 1 verge, 2 site, 3 road, 4 ford, 5 bridge; 1 + a painted material, counted through `splat` and "
    "`splat2`, or 255 for a step's own mix; and the share of plants cleared, from 0 to 255."
)
LAYERS = {
    layer.name: layer
    for layer in (
        Layer("height", "float32", "Ground or bed, in metres."),
        Layer("water_surface", "float32", "Metres; NaN where dry.", reduction="level"),
        Layer("water_kind", "uint8", "0 dry, 1 sea, 2 lake, 3 river, 4 any other fluid.", reduction="kind"),
        Layer("normal", "uint8", "x, y and z of the ground's normal, each round(127.5·(n + 1)).", 3),
        Layer("splat", "uint8", "Grass, dirt, rock and snow; they sum to 255.", 4, reduction="shares"),
        Layer("splat2", "uint8", "Sand, mud and gravel, which cover that share of `splat`; and wetness.", 4),
        Layer("current", "uint8", "The rivers' flow east and south, each round(128 + 127·v/4) for v in m/s.", 2),
        Layer("sediment", "uint8", "Centimetres of loose ground: soil, scree or sand."),
        Layer("saturation", "uint8", "How full of water the ground is, from 0 to 255."),
        Layer("puddles", "uint8", "Centimetres of rain that stand on the ground."),
        Layer("ground_type", "uint8", GROUND_TYPES, reduction="sample"),
        Layer("vegetation", "uint8", "Density of grass, trees and boulders, from 0 to 255.", 3),
        Layer("temperature", "uint8", "The year's mean, round(4·(°C + 28))."),
        Layer("biome", "uint8", "Index into the manifest's `biomes`.", reduction="sample"),
        Layer("cave_mouth", "uint8", "1 where a cave opens to the sky, and 0 elsewhere.", reduction="kind"),
        Layer("plants", "uint8", "What stands there: 0 nothing, or 1 + an index into `species`.", reduction="sample"),
        Layer("drawn", "uint8", DRAWN, 3, reduction="sample"),
        Layer("blocks", BLOCK_TYPE.__name__, "Index into the palette; 0 is air.", voxels=True),
        Layer("water_meta", "uint8", "0 none, 1–7 flowing, 8 source.", voxels=True),
        Layer("block_state", "uint8", "0, or a variant of the block: see the manifest's `block_states`.", voxels=True),
    )
}
MAPS = tuple(name for name, layer in LAYERS.items() if not layer.voxels)
# Every region has the first two voxel layers, which are all that the fluid rule reads. One that lacks the third has 0.
VOXELS, BLOCK_STATE = ("blocks", "water_meta"), "block_state"
VOXEL_LAYERS = (*VOXELS, BLOCK_STATE)
CHUNK_SHAPE = (len(VOXEL_LAYERS), CHUNK, CHUNK, CHUNK)

# Maps that a region file stores only once they are nonzero. They have no overviews, and read as zeros if absent.
ALTERED, AS_BAKED, LIFE_AS_BAKED = "altered", "as_baked", "life_as_baked"
PLANTED = 3  # the channel of `life_as_baked` that saves `plants`
EDIT_LAYERS = {
    ALTERED: Layer(ALTERED, "uint8", "1 where edits, springs, reactions or renewal have changed solids or sources."),
    AS_BAKED: Layer(AS_BAKED, "float32", "Where edits have changed them: height, water_surface and water_kind + 1.", 3),
    LIFE_AS_BAKED: Layer(LIFE_AS_BAKED, "uint8", "The vegetation that edits cleared; the plant that they touched.", 4),
}
BUILT_IN_LAYERS = LAYERS | EDIT_LAYERS
