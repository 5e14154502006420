"""A revision as Luanti's nodes, for any box of mapblocks: translated, walled or skirted, settled and lit."""

from typing import NamedTuple, Self

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.biomes import BIOME_CELLS, HostBiomes
from worldbake_pipeline.export.common.deepslate import apply_deepslate, deepslate_height
from worldbake_pipeline.export.common.mappings import Document, user_documents, user_table
from worldbake_pipeline.export.common.skirt import Ground
from worldbake_pipeline.export.common.variants import block_variants
from worldbake_pipeline.export.common.voxels import HOST_STATES, NO_VARIANTS, HostVoxels
from worldbake_pipeline.export.luanti import liquids
from worldbake_pipeline.export.luanti.games import SEA, LuantiMapping, game_mapping, with_unlisted_liquids
from worldbake_pipeline.export.luanti.layout import (
    MAPCHUNK,
    WATER_LEVEL,
    Layout,
    Position,
    chunk_start,
    default_origin,
)
from worldbake_pipeline.export.luanti.light import SUN, glow_above, light_box
from worldbake_pipeline.export.luanti.mapblocks import SIDE
from worldbake_pipeline.export.luanti.nodes import EDGE, SEA_EDGE, number_nodes, set_param2
from worldbake_pipeline.export.luanti.rooted import root_plants
from worldbake_pipeline.export.luanti.rules import keep_ores_deep, shade_plants
from worldbake_pipeline.export.luanti.sea_caves import mark_sea_caves
from worldbake_pipeline.export.luanti.seam import REACH, SEAM, SMOOTHING, seam_ground
from worldbake_pipeline.grids.flow_routing import border, components_with
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.exports import ExportOptions
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.terrain.hydrology import water_kinds
from worldbake_pipeline.voxels.blocks import SOURCE
from worldbake_pipeline.voxels.sea_caves import SEA_CAVE_LENGTH

MARGIN = 16  # light carries 15 nodes
WIDEST_MARGIN = 256
HEADROOM = 4  # nodes of air over the highest, which the game's generator would put snow on
NO_CELLS = np.empty((0, 3), np.int64)


class Box(NamedTuple):
    """Uint8 [y, z, x], with z running south. `nodes` index `LuantiTerrain.names`."""

    nodes: Array
    param1: Array
    param2: Array
    y: int  # the host's, of row 0
    wide: Array = NO_VARIANTS  # the y, z, x and number of each node for which `nodes` has a stand-in

    def wide_nodes(self) -> Array:
        """`nodes` with no stand-ins. It is uint16, if it needs to be."""
        if not len(self.wide):
            return self.nodes
        nodes = self.nodes.astype(np.uint16)
        nodes[*self.wide.T[:3]] = self.wide[:, 3]
        return nodes


class LuantiTerrain:
    """Around the land stands a wall, with open sea beyond it. If it is `endless`, a skirt leads to the game's land.

    `first_release` gives the nodes that the first release exported, less its wall, for updating its worlds.
    It reads no cell until it is asked for a box, and threads may share it.
    """

    def __init__(
        self,
        world: World,
        window: Window,
        mapping: LuantiMapping,
        own: list[Document] | None = None,
        endless: bool = False,
        origin: Position | None = None,
        first_release: bool = False,
    ) -> None:
        self.world, self.mapping, self.endless, self._first_release = world, mapping, endless, first_release
        self.biomes = HostBiomes(world, mapping.biomes, own or [])
        self.nodes = number_nodes(mapping, block_variants(world.manifest), tuple(self.biomes.names))
        self.names = self.nodes.names
        self._voxels = HostVoxels(world, "luanti", self.nodes.translate, self.nodes.variants)
        # The game's own land has caves that reach a mapblock past their mapchunk.
        reach = (SIDE if first_release else SEAM, SIDE) if endless else (1, 0)
        self.layout = Layout(world, window, origin or default_origin(world, window), *reach)
        self.base = self.layout.floor // SIDE * SIDE  # the host's y at which a `solid` box starts
        self._floor, self._sea_level = self.layout.floor - self.base, WATER_LEVEL - self.layout.floor

    @classmethod
    def of(
        cls,
        world: World,
        window: Window,
        settings: ExportOptions,
        origin: Position | None = None,
        first_release: bool = False,
    ) -> Self:
        own = user_documents(settings.mapping)
        mapping = with_unlisted_liquids(game_mapping(settings.mapping.base if settings.mapping else None, own), world)
        if first_release and mapping.blocks.get("mud") == "default:dirt" and "mud" not in user_table(own, "blocks"):
            mapping = mapping.model_copy(update={"blocks": mapping.blocks | {"mud": "default:clay"}})
        return cls(world, window, mapping, own, bool(settings.endless), origin, first_release)

    @property
    def reach(self) -> int:
        """How many cells around an area `solid` may read."""
        return max(SEA_CAVE_LENGTH, (REACH + SMOOTHING) * self.endless)

    def depths(self, low: int, high: int) -> Array:
        """The node at each of the host's y from `low` to before `high`, at or under the world's floor."""
        y, floor = np.arange(low, high), self.mapping.floor
        column = np.full(len(y), self.nodes.of("stone"), np.uint8)
        if self._first_release:
            column[y < self.layout.floor] *= self.endless
            column[y == self.layout.floor] = self.nodes.of("bedrock")
        elif floor:
            bedrock = min(floor.y, self.layout.floor)
            column[y == bedrock], column[y < bedrock] = self.nodes.of("bedrock"), self.nodes.numbers[floor.void]
        return column

    def solid(self, area: Window, min_top: int = 0) -> tuple[Array, Array]:
        """The nodes of an area of whole mapblocks, from the host's y `base`, before the liquids flow.

        The box ends with a mapblock, and has headroom over its highest node and over the row `min_top`. One with a
        wall in it ends with a mapchunk. With it come the variants that `finish` needs.
        """
        parts, floor = self.layout.parts(area), self._floor
        outside = np.ones(area.shape, np.bool_)
        for part in parts:
            outside[part.within(area)] = False
        skirt = self._skirt(area, outside) if self.endless and outside.any() else None
        ceiling = max([skirt.ceiling if skirt else self._sea_level + 1, *map(self._voxels.ceiling, parts)])
        top = max(floor + ceiling - 1, min_top)
        box = np.empty((top + 2 * SIDE + MAPCHUNK, *area.shape), np.uint8)
        voxels = box[floor : floor + ceiling]
        if skirt:
            skirt.fill(voxels, self.nodes.of)
        elif outside.any():
            voxels[:] = 0
            voxels[: 0 if self._first_release else self._sea_level + 1] = self.nodes.of(SEA)
        variants = self._fill(area, parts, voxels) + np.array([floor, 0, 0, 0, 0])
        box[: floor + 1] = self.depths(self.base, self.layout.floor + 1)[:, None, None]
        box[floor + ceiling : top + 1] = 0
        while top > max(min_top, floor) and not box[top].any():
            top -= 1
        end = (top + max(HEADROOM, glow_above(box[: top + 1], self.nodes))) // SIDE * SIDE + SIDE
        wall = np.zeros_like(outside)
        for part in () if self.endless else self.layout.parts(area.grown(1)):
            wall[part.grown(1).clipped(area).within(area)] = True
        if (wall := wall & outside).any():
            end = chunk_start(self.base + end - 1) + MAPCHUNK - self.base
        box[top + 1 : end] = 0
        if not self._first_release:
            z, x = np.nonzero(wall)
            box[floor + 1 : end, z, x] = self.nodes.numbers[EDGE]
            box[floor + 1 : floor + self._sea_level + 1, z, x] = self.nodes.numbers[SEA_EDGE]
        return box[:end], variants[(variants[:, 0] > floor) & (variants[:, 0] < end)]

    def _skirt(self, area: Window, outside: Array) -> Ground:
        if self._first_release:
            return Ground.sloping(self.world, self.layout.window, area)
        return seam_ground(self.world, self.layout, area, outside)

    def _fill(self, area: Window, parts: list[Window], box: Array) -> Array:
        """Write the `parts` of an area that are land, in a box from the world's y = 0. Returns as `root_plants`."""
        nodes, under, sea = self.nodes, box[: self.world.sea_level + 1], np.zeros(area.shape, np.bool_)
        variants = np.concatenate([NO_VARIANTS, *(self._voxels.fill(part, box, area) for part in parts)])
        variants = root_plants(box, variants, nodes)
        for part in parts:
            sea[part.within(area)] = (kinds := self.world.read("water_kind", *part)) == water_kinds.SEA
            mark_sea_caves(self.world, part, kinds, under[:, *part.within(area)], nodes.of("water"), nodes.of(SEA))
        if sea.any():
            liquids.mark_sea(under, sea, nodes.of("water"), nodes.of(SEA))
        if (nodes.deep != np.arange(HOST_STATES)).any():
            apply_deepslate(box[: deepslate_height(self.world)], nodes.of("deepslate"), nodes.of("stone"), nodes.deep)
        if not self._first_release:
            keep_ores_deep(box, self.layout.floor, nodes.ores)
        return variants

    def settle(self, nodes: Array, param2: Array, pinned: Array, woken: Array) -> Array:
        table = self.nodes
        return liquids.settle(nodes, param2, table.first_liquid, table.liquids, table.floodable, pinned, woken)

    def finish(self, area: Window, nodes: Array, param2: Array, variants: Array) -> Box:
        """Light a settled box, turn its nodes and tint its plants. It is exact but for its outer MARGIN."""
        light = light_box(nodes, self.nodes)
        if not self._first_release:
            shade_plants(nodes, light, self.nodes.shade)
        variants = variants[nodes[*variants.T[:3]] == self.nodes.variants.numbers[variants[:, 3]]]  # or it is gone
        cells, (numbers, turns) = variants[:, :3], self.nodes.of_variants[variants[:, 3]].T
        is_wide, turns = numbers != nodes[*cells.T], turns | variants[:, 4]
        param2[*cells.T] = turns
        self.tint(area, nodes, param2)
        param2[*cells[is_wide].T] = turns[is_wide]  # without the tint of its stand-in
        return Box(nodes, light, param2, self.base, np.column_stack([cells, numbers])[is_wide])

    def tint(self, area: Window, nodes: Array, param2: Array) -> None:
        """Add the mapping's param2 to that of a box."""
        table, grid = self.nodes.param2, area.reduced(BIOME_CELLS)
        if not (with_param2 := np.flatnonzero(table.any(axis=0))).size:
            return
        squares = np.zeros(grid.shape, np.uint8)
        for part in self.layout.parts(area) if (table != table[0]).any() else ():
            squares[part.reduced(BIOME_CELLS).within(grid)] = self.biomes.read(part)
        biomes = squares.repeat(BIOME_CELLS, 0).repeat(BIOME_CELLS, 1)
        set_param2(nodes, biomes, table, with_param2[0], with_param2[-1], param2)

    def margin(self, cells: Window) -> int:
        """A margin that no stream runs across. Our own flow, which reaches further than Luanti's, shows the streams."""
        margin = MARGIN
        while margin < WIDEST_MARGIN:
            area = cells.grown(margin)
            flowing = np.zeros(area.shape, np.bool_)
            for part in self.layout.parts(area):
                flowing[part.within(area)] = (self.world.read("water_meta", *part) - np.uint8(1)).min(0) < SOURCE - 1
            if not components_with(flowing, border(area.shape))[cells.grown(MARGIN // 2).within(area)].any():
                break
            margin *= 2
        return margin

    def box(self, cells: Window, low: int | None = None, high: int | None = None) -> Box:
        """The nodes of any window of whole mapblocks, from the host's y `low` to before `high`.

        By default that is from the layout's bottom to the top of the highest mapchunk that holds anything.
        """
        area = cells.grown(self.margin(cells))
        nodes, variants = self.solid(area, 0 if high is None else high - self.base)
        param2 = np.zeros(nodes.shape, np.uint8)
        self.settle(nodes, param2, np.zeros(area.shape, np.bool_), NO_CELLS)
        made = self.finish(area, nodes, param2, variants)
        low = self.layout.bottom if low is None else low
        high = int(self.chunk_tops(made, area, [cells])[0]) if high is None else high
        empty = np.zeros((3, high - low, *cells.shape), np.uint8)
        wide = made.wide + np.array([self.base - low, area.z - cells.z, area.x - cells.x, 0])
        inside = ((wide[:, :3] >= 0) & (wide[:, :3] < empty.shape[1:])).all(axis=1)
        box = Box(empty[0], empty[1], empty[2], low, wide[inside])
        box.param1[max(self.base - low, 0) :] = SUN
        box.nodes[: max(self.base - low, 0)] = self.depths(low, min(self.base, high))[:, None, None]
        first, end = max(low, self.base), max(min(high, self.base + len(nodes)), low, self.base)
        for into, values in zip(box[:3], made[:3], strict=True):
            into[first - low : end - low] = values[first - self.base : end - self.base, *cells.within(area)]
        return box

    def chunk_tops(self, box: Box, area: Window, columns: list[Window]) -> list[int]:
        """For some windows in a finished box over `area`, the host's y from which their mapchunks are only sky."""
        tops, edge = [], self.nodes.numbers[EDGE]
        for column in columns:
            cells, top = column.grown(1).within(area), chunk_start(box.y + len(box.nodes) - 1)
            while top > WATER_LEVEL:
                nodes, light = box.nodes[top - box.y - HEADROOM :, *cells], box.param1[top - box.y :, *cells]
                if nodes[: MAPCHUNK + HEADROOM].max() > edge or light[:SIDE].max() > SUN:
                    break
                top -= MAPCHUNK
            tops.append(top + MAPCHUNK)
        return tops
