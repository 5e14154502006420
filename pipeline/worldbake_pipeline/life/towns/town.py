"""A whole town: the order in which it is laid out, and the arrays that it is kept as."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import distance_to
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.structures.blueprint import Blueprint, Marker
from worldbake_pipeline.life.structures.footing import VERGE_WIDTH
from worldbake_pipeline.life.structures.placed import Placed
from worldbake_pipeline.life.structures.survey import LandSurvey
from worldbake_pipeline.life.towns import fields, lanes, plots, streets, waterfront
from worldbake_pipeline.life.towns.materials import choose_style
from worldbake_pipeline.life.towns.plat import (
    EASING,
    FIELD,
    HIGHWAY,
    LANE,
    PLOT,
    SQUARE,
    Plat,
    TownGround,
    feet_on,
    near_mask,
)
from worldbake_pipeline.life.towns.siting import OUTSKIRTS
from worldbake_pipeline.recipe.features.drawn import MATERIALS
from worldbake_pipeline.recipe.life_definitions import Biome
from worldbake_pipeline.recipe.towns import TownSettings
from worldbake_pipeline.store.format.towns import TownSite
from worldbake_pipeline.terrain.hydrology.shores import highest_water_near
from worldbake_pipeline.terrain.hydrology.water_kinds import LAKE, SEA
from worldbake_pipeline.terrain.sketch.drawn_layer import BUILT, CLEARED, PAINT, ROAD, STRUCTURE, VERGE
from worldbake_pipeline.voxels.bridges import STAIRS
from worldbake_pipeline.voxels.columns import column_tops
from worldbake_pipeline.voxels.roads import treads

BLEND = (EASING + 7, EASING - 2)  # cells from anything built: where the town's ground starts to count, and is alone
COUNTRYSIDE = 24  # cells around the square whose biome decides the style
KEPT_KEYS = ("name", "x", "y", "z", "turn", "sunk", "foundation", "facts")  # of a `Placed`


def _survey_ground(survey: LandSurvey, window: Window) -> tuple[TownGround, Array, Array]:
    """A window's land; its heights, and the least that hold the water back, in metres."""
    maps, scale = survey.sample(window, ("height", "water_surface", "water_kind", "drawn")), survey.scale
    heights, surface, kind, built = (
        *(maps[name] for name in ("height", "water_surface", "water_kind")),
        maps["drawn"][..., BUILT],
    )
    (top, water), banks = column_tops(scale, heights, surface), highest_water_near(np.ascontiguousarray(surface))
    level = (
        (scale.sea_level + (heights - scale.datum) / scale.block_height).clip(top - 0.49, top + 0.49).astype(np.float32)
    )
    tread = treads(top, built)
    road_feet, closed = feet_on(top) - (tread > 0), near_mask(built > ROAD, 2) | near_mask(tread >= STAIRS, 1)
    bank, standing = scale.top_blocks(banks), (kind == SEA) | (kind == LAKE)
    return (
        TownGround(window, level, water, bank, standing, built >= ROAD, road_feet, closed, scale.voxel_height),
        heights,
        banks,
    )


def _lay_out(plat: Plat, site: TownSite) -> None:
    lanes.lay_square(plat)
    waterfront.lay_quay(plat)
    lanes.lay_lanes(plat)
    lanes.drop_cut_off_streets(plat)
    waterfront.build_waterfront(plat)
    under_props = streets.furnish_square(plat)
    plots.place_buildings(plat, site.kind)
    plat.ease_ground()
    fields.lay_fields(plat)
    streets.line_streets(plat)
    streets.pave_streets(plat, under_props)
    streets.gather_props(plat)
    z, x = np.unravel_index(np.where(plat.joined_streets(), plat.apart, np.inf).argmin(), plat.apart.shape)
    square = Blueprint(1, 1, 1)
    square.mark("square", 0, 0, 0, site.name)
    plat.add("square", (x, plat.feet[z, x] // 2, z), square, facts={"style": plat.style_name})


def _drawn(plat: Plat, apart: Array) -> Array:
    """The town's part of the layer `drawn`."""
    drawn, own = np.zeros((*apart.shape, 3), np.uint8), (apart == 0) & ~plat.wet
    drawn[apart < VERGE_WIDTH, BUILT] = VERGE
    drawn[own, BUILT] = STRUCTURE
    drawn[apart == 0, CLEARED] = 255
    for material, cells in ("rock", plat.use >= SQUARE), ("gravel", plat.use == LANE), ("dirt", plat.use == FIELD):
        drawn[cells & own, PAINT] = 1 + MATERIALS.index(material)
    return drawn


def _as_arrays(plat: Plat, site: TownSite, heights: Array) -> dict[str, Array]:
    apart = distance_to((plat.use >= PLOT) & (plat.use != HIGHWAY))
    share = smoothstep(*BLEND, apart) * ~(plat.wet | plat.ground.road | plat.ground.closed)
    placed = plat.in_world({"town": site.name})
    listed = [
        {key: getattr(one, key) for key in KEPT_KEYS}
        | {"shape": one.blueprint.cells.shape, "palette": one.blueprint.palette, "markers": one.blueprint.markers}
        for one in placed
    ]
    return {
        "window": np.array(plat.ground.window),
        "height": heights,
        "share": np.rint(255 * share).astype(np.uint8),
        "drawn": _drawn(plat, apart),
        "json": np.frombuffer(json.dumps(listed).encode(), np.uint8),
        "cells": np.concatenate([one.blueprint.cells for one in placed], axis=None),
    }


def build_town(
    site: TownSite,
    square: tuple[int, int],
    survey: LandSurvey,
    settings: TownSettings,
    biomes: Mapping[str, Biome],
    key: int,
) -> dict[str, Array]:
    """All that regions need of a town, for `Town.from_arrays`. `square` is where its roads meet."""
    middle, scale = Window(*square, 1, 1), survey.scale
    ground, heights, banks = _survey_ground(
        survey, window := middle.grown(site.radius + OUTSKIRTS).clipped(survey.whole)
    )
    around = Counter(survey.biomes(middle.grown(COUNTRYSIDE).clipped(survey.whole))[::4, ::4].ravel().tolist())
    biome = max(around, key=lambda name: (biomes[name].site == "land", around[name]))
    style = choose_style(settings.styles, biomes, biome, site.kind == "mountain")
    plat = Plat(ground, (square[0] - window.x, square[1] - window.z), site.radius, settings, style, key)
    _lay_out(plat, site)
    level = plat.level.clip(plat.top - 0.49, plat.top + 0.49)
    moved = np.maximum(scale.datum + (level - scale.sea_level) * np.float32(scale.block_height), banks)
    return _as_arrays(plat, site, np.where(level == ground.level, heights, moved))


class Town(NamedTuple):
    """[z, x] maps over `window`, and what is built."""

    window: Window
    height: Array  # float32, metres
    share: Array  # uint8: how far `height` replaces the eroded ground, up to 255
    drawn: Array
    placed: list[Placed]

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Town":
        placed, cells = [], arrays["cells"]
        for one in json.loads(arrays["json"].tobytes()):
            own, cells = np.split(cells, [np.prod(one["shape"])])
            blueprint = Blueprint.from_cells(
                own.reshape(one["shape"]), one["palette"], map(Marker._make, one["markers"])
            )
            placed.append(Placed(blueprint=blueprint, **{key: one[key] for key in KEPT_KEYS}))
        return cls(Window(*arrays["window"].tolist()), arrays["height"], arrays["share"], arrays["drawn"], placed)

    def shape_ground(self, heights: Array, drawn: Array, window: Window) -> None:
        """In place, give a window's `height` and `drawn` the town's."""
        part = self.window.clipped(window)
        own, (eroded, before) = part.within(self.window), (values[part.within(window)] for values in (heights, drawn))
        height, share, marks = self.height[own], self.share[own], self.drawn[own]
        # Both hold the water back, and so does anything between them.
        mixed = (eroded + share / np.float32(255) * (height - eroded)).clip(
            np.minimum(eroded, height), np.maximum(eroded, height)
        )
        eroded[...] = np.where(share == 255, height, mixed)
        is_built = marks[..., BUILT] > VERGE
        before[is_built] = marks[is_built]
        np.maximum(before[..., BUILT], marks[..., BUILT], out=before[..., BUILT])
