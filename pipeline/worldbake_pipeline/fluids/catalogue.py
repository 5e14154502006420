"""A set of fluids over a palette: their variants, their fingerprint, and the tables of the rule."""

import functools
import hashlib
import itertools
import json
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.fluids import rule
from worldbake_pipeline.fluids.rule import SIDES, UP, Rules
from worldbake_pipeline.recipe.block_states import BlockIds
from worldbake_pipeline.recipe.fluid_definitions import Fluid
from worldbake_pipeline.recipe.life import built_in_life
from worldbake_pipeline.recipe.life_definitions import Block
from worldbake_pipeline.voxels.blocks import BLOCK_IDS, FALLING, MAX_PALETTE, SOURCE

CONDITIONS = {
    "any": (rule.STILL, rule.RUNNING, rule.DROPPING),
    "source": (rule.STILL,),
    "flowing": (rule.RUNNING, rule.DROPPING),
    "falling": (rule.DROPPING,),
}


def encode_level(level: int, source: bool = False) -> int:
    """The `water_meta` value of a source, or else of a level from 0 (none) to 7."""
    if not hasattr(level, "__index__") or not 0 <= level <= (SOURCE if source else FALLING):
        raise InputError(f"level: must be a whole number from 0 to {FALLING} (got {level!r})")
    return SOURCE if source else operator.index(level)


def decode_level(meta: int) -> tuple[int, bool]:
    """The level of a `water_meta` value, which is 8 for a source, and whether it is one."""
    if not hasattr(meta, "__index__") or not 0 <= meta <= SOURCE:
        raise InputError(f"water_meta: must be a whole number from 0 to {SOURCE} (got {meta!r})")
    return operator.index(meta), bool(meta == SOURCE)


@dataclass(frozen=True)
class Variant:
    """One state of a fluid, for a host that gives each its own block."""

    name: str
    source: str
    level: int
    falling: bool
    placeable: bool


def variant_name(fluid: str, level: int, falling: bool) -> str:
    return fluid if level == SOURCE else f"{fluid}:falling" if falling else f"{fluid}:{level}"


def extend_palette(palette: Sequence[str], fluids: Mapping[str, Fluid], more: Iterable[str] = ()) -> tuple[str, ...]:
    """`palette`, followed by those that it lacks of the fluids, their blocks and `more`."""
    blocks = {reaction.result for fluid in fluids.values() for reaction in fluid.reactions}
    blocks.update(*(fluid.blocks for fluid in fluids.values()))
    return tuple(dict.fromkeys([*palette, *sorted(fluids), *sorted(blocks), *more]))


class Catalogue:
    """Fluids by name, and their palette: `palette` with the blocks that they need appended.

    `plants` names the palette's small plants, by the definitions in `blocks` or else by the built-in ones.
    """

    def __init__(
        self,
        fluids: Mapping[str, Fluid],
        palette: Sequence[str],
        blocks: Mapping[str, Block] | None = None,
        *,
        plants_may_dam: bool = False,
    ) -> None:
        self.fluids, self.plants_may_dam = dict(sorted(fluids.items())), plants_may_dam
        self.palette = extend_palette(palette, self.fluids)
        self.blocks = known = built_in_life().blocks if blocks is None else blocks
        self.plants = tuple(
            name for name in self.palette if name in known and known[name].is_small_plant and name not in fluids
        )
        if self.palette[0] != "air" or len(set(palette)) < len(palette):
            raise InputError("palette: must start with air, and repeat no name")
        if len(self.palette) > MAX_PALETTE:
            raise InputError(
                f"voxels.palette: with the fluids and their blocks it has {len(self.palette)} names, "
                f"and the limit is {MAX_PALETTE}"
            )

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the definitions and their images. It ignores their order, their file paths and the palette."""
        document = {name: fluid.portable() for name, fluid in self.fluids.items()}
        return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()

    @property
    def variants(self) -> dict[str, Variant]:
        """Each fluid's source, its levels 1 to 7 and its fall, by name."""
        states = [(SOURCE, False), *((level, False) for level in range(1, SOURCE)), (FALLING, True)]
        return {
            (name := variant_name(fluid, level, falling)): Variant(name, fluid, level, falling, level == SOURCE)
            for fluid in self.fluids
            for level, falling in states
        }

    @functools.cached_property
    def block_ids(self) -> BlockIds:
        return BlockIds(self.palette, self.blocks, self.fluids)

    @property
    def plant_ids(self) -> list[int]:
        return list(map(self.palette.index, self.plants))

    @property
    def placeable(self) -> tuple[str, ...]:
        """The variants that a player may be offered: only the sources."""
        return tuple(self.fluids)


def _reaction_tables(catalogue: Catalogue) -> tuple[Array, Array]:
    """`Rules.ranks` and `Rules.outcomes`."""
    numbers = {name: number for number, name in enumerate(catalogue.fluids)}
    reactions = [(name, reaction) for name, fluid in catalogue.fluids.items() for reaction in fluid.reactions]
    reactions.sort(key=lambda pair: (-pair[1].priority, pair[0], pair[1].id))
    ranks = np.full((3 * len(numbers),) * 2, rule.NO_REACTION)
    outcomes = np.empty((len(reactions), 2), np.int64)
    for rank, (name, reaction) in enumerate(reactions):
        outcomes[rank] = numbers[name], catalogue.palette.index(reaction.result)
        for own, other in itertools.product(CONDITIONS[reaction.self_state], CONDITIONS[reaction.other_state]):
            sides = 3 * numbers[name] + own, 3 * numbers[reaction.other] + other
            ranks[sides] = ranks[sides[::-1]] = min(ranks[sides], rank)
    return ranks, outcomes


def compile_rules(catalogue: Catalogue) -> Rules:
    """The catalogue's definitions as the tables that the kernels read."""
    kinds, flows = np.full(BLOCK_IDS, rule.SOLID), []
    kinds[[0, *catalogue.plant_ids]] = rule.AIR
    for number, (name, fluid) in enumerate(catalogue.fluids.items()):
        block, flow = catalogue.palette.index(name), fluid.flow
        kinds[block] = number
        flows.append([block, flow.loss, SOURCE - flow.max_loss, flow.renewal or 0, len(fluid.reactions), flow.interval])
    ranks, outcomes = _reaction_tables(catalogue)
    # A change always wakes the cell, its sides and the cell below. With several fluids or renewal, it can
    # also alter what the cells above rest on. And it can start or end a fall in the cell below, so where
    # a reaction depends on falling, that cell's neighbours wake too.
    wakes = [0, *SIDES, -UP]
    if len(flows) > 1 or flows[0][rule.RENEWAL]:
        wakes += [UP, *(SIDES + UP)]
    if (ranks[rule.RUNNING :: 3] != ranks[rule.DROPPING :: 3]).any():
        wakes += [-2 * UP, *(SIDES - UP)]
    return Rules(kinds, np.array(flows), ranks, outcomes, np.array(wakes), catalogue.plants_may_dam)
