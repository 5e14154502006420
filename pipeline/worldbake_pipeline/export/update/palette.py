"""One numbering of a game's block states for the base, the played world and the new land, and what each state is."""

import re
from collections.abc import Callable, Iterable, Mapping
from fnmatch import translate
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.bundled import bundled_table
from worldbake_pipeline.base.errors import WorldbakeError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.variants import block_variants
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.reading.world import World

# The kinds of state. Up to PLANT a liquid flows through it, and from GROUND up it is terrain.
UNKNOWN, AIR, BARRIER, FLOW, PLANT, SOURCE, LEAVES, WOOD, MADE, GROUND, ORE = range(11)
# By the words of config/blocks.toml and config/drift.toml.
KINDS = {"air": AIR, "barrier": BARRIER, "flow": FLOW, "plant": PLANT, "fluid": SOURCE, "leaves": LEAVES}
KINDS |= {"wood": WOOD, "made": MADE, "built": MADE, "ground": GROUND, "ore": ORE}
MAX_STATES = 1 << 16


def variant_kinds(world: World, names: Iterable[str | None]) -> dict[str, int]:
    """The kind of each of a game's blocks, from its name for each variant of ours.

    A name has the kind of the first block that it stands for, and not of a later one that falls back to it. A native
    or an aquatic block has none, so the game's own table decides.
    """
    kinds, listed = list(world.block_kinds.values()), block_variants(world.manifest).listed
    named = [(name, one.block) for name, one in zip(names, listed, strict=True) if name and not one.native]
    firsts, blocks = dict(reversed(named)), list(block_table(world.manifest).blocks.values())
    return {name: KINDS[kinds[block]] for name, block in firsts.items() if not blocks[block].aquatic}


class Traits(NamedTuple):
    kind: int
    family: str  # the game turns the states of one family into each other
    wild: bool  # whether the game adds it by itself


class Drift:
    """What a game does with no player's help: one table of config/drift.toml, and what else is known of its blocks.

    `kinds` is by the game's name. `aliases` gives the present name of a renamed block.
    """

    def __init__(
        self, host: str, kinds: Mapping[str, int], wild: Iterable[str] = (), aliases: Mapping[str, str] | None = None
    ) -> None:
        table = bundled_table("drift")[host]

        def pattern(names: list[str]) -> re.Pattern[str]:
            return re.compile("|".join(map(translate, names)))

        self._aliases = table["renamed"] | dict(aliases or {})
        self._kinds = {self.name(name): kind for name, kind in kinds.items()}
        listed = table["kinds"] | {"plant": table["kinds"]["plant"] + table["spreads"]}
        self._patterns = {KINDS[word]: pattern(names) for word, names in listed.items()}
        self._families = {family: pattern(names) for family, names in table["families"].items()}
        self._wild, self._wild_pattern = {self.name(name) for name in wild}, pattern(table["spreads"] + table["veins"])

    def name(self, name: str) -> str:
        return str(self._aliases.get(name, name))

    def traits(self, name: str) -> Traits:
        name = self.name(name)
        listed = next((kind for kind, names in self._patterns.items() if names.match(name)), None)
        kind = MADE if listed == MADE else self._kinds.get(name, listed or MADE)
        family = next((family for family, names in self._families.items() if names.match(name)), name)
        wild = kind == ORE or name in self._wild or bool(self._wild_pattern.match(name))
        return Traits(kind, {AIR: "air", LEAVES: "leaves"}.get(kind, family), wild)


class StatePalette:
    """`describe` gives a state's traits, and its block: the text that two states share if an update need not swap them.

    The id 0 is `UNKNOWN`. The arrays are indexed by id. Not thread-safe.
    """

    def __init__(self, describe: Callable[[str], tuple[Traits, str]], air: str, rock: str) -> None:
        self._describe, self._ids, self._texts = describe, dict[str, int](), dict[str, int]()
        self.states = [""]
        self.kinds, self.wild = np.zeros(MAX_STATES, np.uint8), np.zeros(MAX_STATES, np.bool_)
        self.families, self.blocks = np.zeros(MAX_STATES, np.int32), np.zeros(MAX_STATES, np.int32)
        self.air, self.rock = self.id(air), self.id(rock)

    def id(self, state: str) -> int:
        if (number := self._ids.get(state)) is None:
            if (number := len(self.states)) == MAX_STATES:
                raise WorldbakeError(f"the played world has more than {MAX_STATES - 1:,} different block states")
            (self.kinds[number], family, self.wild[number]), block = self._describe(state)
            self.families[number], self.blocks[number] = (
                self._texts.setdefault(text, len(self._texts) + 1) for text in (family, block)
            )
            self._ids[state] = number
            self.states.append(state)
        return number

    def ids(self, states: Iterable[str]) -> Array:
        """A uint16 table of ids. The empty text stands for `UNKNOWN`."""
        return np.array([self.id(state) if state else UNKNOWN for state in states], np.uint16)
