"""Blocks as text, such as `stairs[material=oak,facing=north]`, and their values in `blocks` and `block_state`.

A value of a block's first property may be written as a prefix instead: `oak_stairs[facing=north]`.
"""

import functools
from collections.abc import Collection, Iterator, Mapping, Sequence

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.validation import suggest_name
from worldbake_pipeline.recipe.life_definitions import Block

SIDES = ("north", "east", "south", "west")  # clockwise from above. North is −z.
Properties = dict[str, str]


def split_block(text: str) -> tuple[str, Properties]:
    """The name and the properties of a block of ours, or of a game's."""
    name, _, listed = text.strip().removesuffix("]").partition("[")
    pairs = (pair.partition("=") for pair in listed.split(",") if pair.strip())
    return name.strip(), {key.strip(): value.strip() for key, _, value in pairs}


def join_block(name: str, properties: Mapping[str, str]) -> str:
    return f"{name}[{','.join(map('='.join, properties.items()))}]" if properties else name


@functools.lru_cache(maxsize=4096)
def turn_block(text: str, quarter_turns: int) -> str:
    """A block turned clockwise, as seen from above. A first property that is left out is not turned."""
    name, properties = split_block(text)
    sides = {side: SIDES[(number + quarter_turns) % 4] for number, side in enumerate(SIDES)}

    def turned(key: str, value: str) -> str:
        if key == "axis" and quarter_turns % 2:
            return {"x": "z", "z": "x"}.get(value, value)
        if key == "rotation" and value.isdecimal():
            return str((int(value) + 4 * quarter_turns) % 16)
        if key not in ("facing", "shape", "orientation"):
            return value
        words = [sides.get(word, word) for word in value.split("_")]
        if set(words) <= set(SIDES):  # a rail names its ends in this order
            words.sort(key=("north", "south", "east", "west").index)
        return "_".join(words)

    values = {sides.get(key, key): turned(key, value) for key, value in properties.items()}
    return join_block(name, {key: values[key] for key in (*properties, *values) if key in values})


def nearest_state(block: Block, properties: Mapping[str, str]) -> int:
    """The state that has those of the properties that the block knows, and the first value of each other one."""
    state = 0
    for key, values in block.states.items():
        state = state * len(values) + (values.index(properties[key]) if properties.get(key) in values else 0)
    return state


class BlockIds(dict[str, int]):
    """A world's block ids by name. A block that is defined, and has no id of its own, has its fallback's.

    `fluids` are names that a fluid has taken from a block.
    """

    def __init__(self, names: Sequence[str], blocks: Mapping[str, Block], fluids: Collection[str] = ()) -> None:
        super().__init__({name: number for number, name in enumerate(names)})
        self.names, self.blocks = tuple(names), blocks
        taken = {name for name in fluids if name in blocks and blocks[name].kind != "fluid"}
        self._own, self._found = {*names} - taken, dict[str, tuple[int, int]]()
        self.update({name: self[self._stand_in(name)] for name in blocks.keys() - self._own})
        self._prefixed = {
            f"{value}_{name}": (name, {key: value})
            for name, block in blocks.items()
            for key, values in list(block.states.items())[:1]
            for value in values
        }
        self._native = {text: (name, at) for name in blocks for at, text in enumerate(blocks[name].native)}

    def fallbacks(self, name: str | None) -> Iterator[str]:
        """A block, followed by its fallbacks in order."""
        for _ in range(len(self.blocks) + 1):
            if name:
                yield name
                name = self.blocks[name].fallback if name in self.blocks else None

    def _stand_in(self, name: str) -> str:
        return next((other for other in self.fallbacks(name) if other in self._own), "air")

    def split(self, text: str) -> tuple[str, Properties]:
        """As `split_block`, with a prefix turned into its property."""
        name, properties = split_block(text)
        if name in self or name not in self._prefixed:
            return name, properties
        return self._prefixed[name][0], self._prefixed[name][1] | properties

    def _nearest(self, text: str) -> tuple[int, int]:
        if text in self._native:
            name, state = self._native[text]
            return (self[name], state) if name in self._own else self.find(self.blocks[name].native[text])
        name, properties = self.split(text)
        if name not in self:  # a recipe may have redefined the block without that property
            name = next((name[at + 1 :] for at in range(len(name)) if name[at] == "_" and name[at + 1 :] in self), name)
        if name not in self:
            raise InputError(f"{name:.200} is not a block. {suggest_name(name, [*self, *self._prefixed])}")
        block = self.blocks.get(name := self._stand_in(name))
        return self[name], nearest_state(block, properties) if block else 0

    def find(self, text: str) -> tuple[int, int]:
        """A block's id and state, or the nearest to them that this world has."""
        if text not in self._found:
            self._found[text] = self._nearest(text)
        return self._found[text]

    def require(self, text: str) -> tuple[int, int]:
        """As `find`, with an InputError if this world lacks the block or any of its properties."""
        name, properties = (self._native[text][0], {}) if text in self._native else self.split(text)
        if name not in self.names:
            known = [*self.names, *(alias for alias, (own, _) in self._prefixed.items() if own in self._own)]
            raise InputError(f"{name} is not in the palette. {suggest_name(name, known)}")
        states = self.blocks[name].states if name in self.blocks and name in self._own else {}
        for key, value in properties.items():
            if key not in states:
                raise InputError(f"{name} has no property {key}. It has {', '.join(states) or 'none'}.")
            if value not in states[key]:
                raise InputError(f"{name}: {key} must be one of {', '.join(states[key])} (got {value or 'nothing'})")
        return self.find(text) if name in self._own else (self.names.index(name), 0)

    def exact(self, text: str) -> tuple[int, int] | None:
        """As `require`, with None for its error."""
        try:
            return self.require(text)
        except InputError:
            return None

    def text(self, block: int, state: int = 0) -> str:
        """The reverse of `find`, with every property written out."""
        known = self.blocks.get(name := self.names[block])
        if known is None or name not in self._own or state >= len(known.properties):
            return name
        return [*known.native][state] if known.native else join_block(name, known.properties[state])
