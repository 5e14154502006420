"""What a world should hold, by the user docs. This imports nothing from the engine.

The model does not make terrain, weather or flow. It takes an unedited bake as given, and keeps a list of changes.
"""

import itertools
import statistics
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xxhash

SPELL = "spell"  # in a log, where each other entry is the list of one pass's edits


@dataclass
class Snapshot:
    """All that a reader sees of a revision."""

    revision: int
    layers: dict
    palette: list
    kinds: list  # of each block: air, ground, ore, fluid, small (a tuft) or bulky (a tree, a boulder, kelp or ice)
    species: list  # the definitions that `plants` indexes, from 1
    instances: set  # of (x, y, z, index of species)
    sea_level: int
    datum: float
    block_height: float

    def __getitem__(self, layer):
        return self.layers[layer]

    @property
    def width(self):
        return self["height"].shape[1]

    def cropped(self, width):
        """Its western `width` cells."""
        if width >= self.width:
            return self
        layers = {
            name: values[..., :width] if name in ("blocks", "water_meta", "block_state") else values[:, :width]
            for name, values in self.layers.items()
        }
        return replace(self, layers=layers, instances={one for one in self.instances if one[0] < width})

    def has(self, *kinds):
        """Bool [y, z, x]: the voxels of these kinds."""
        return np.isin(self.kinds, kinds).take(self["blocks"])

    def top_block(self, layer):
        y = self.sea_level + np.rint((self[layer].astype(float) - self.datum) / self.block_height)
        return np.nan_to_num(y, nan=-1).astype(int)

    @cached_property
    def water(self):
        return self.top_block("water_surface")

    @cached_property
    def in_water_body(self):
        return np.isin(self["water_kind"], (1, 2, 3))

    @cached_property
    def ground(self):
        """The y of the top solid, by the maps. A bed is lowered where shallow water needs the block."""
        top = self.top_block("height")
        return top - (self.in_water_body & (top == self.water))

    @cached_property
    def hashes(self):
        return {name: xxhash.xxh3_64_hexdigest(values.tobytes()) for name, values in self.layers.items()}


class State(NamedTuple):
    """A revision in the model."""

    recipe: tuple
    width: int  # of the baked part, which starts at x = 0
    log: tuple = ()
    unlogged: tuple = ()  # entries whose loss was accepted, and which may or may not still be in the voxels
    hashes: dict | None = None  # of each layer, once it has been seen

    @property
    def edits(self):
        return edits_in(self.log)

    @property
    def has_weather(self):
        return SPELL in self.log + self.unlogged


def edits_in(log):
    return [edit for entry in log if entry != SPELL for edit in entry]


def voxels_of(edit):
    (width, tall, depth), x, y, z = edit["size"], edit["x"], edit["y"], edit["z"]
    return np.s_[y : y + tall, z : z + depth, x : x + width]


def covered(edits, shape):
    mask = np.zeros(shape, bool)
    for edit in edits:
        mask[voxels_of(edit)] = True
    return mask


def placed_blocks(state, world):
    """Int [y, z, x]: the block that the last edit of each voxel put there, or −1."""
    placed = np.full(world["blocks"].shape, -1, np.int16)
    for edit in state.edits:
        box = placed[voxels_of(edit)]
        if "block" in edit:
            box[...] = world.palette.index(edit["block"])
        else:
            box[(box >= 0) & (np.array(world.kinds)[box] == "fluid")] = 0
    placed[covered(edits_in(state.unlogged), placed.shape)] = -1
    return placed


def differs_under(edits, one, other):
    """Whether two maps differ in any column of these edits."""
    return any((one != other)[voxels_of(edit)[1:]].any() for edit in edits)


def _touch(one, other):
    return all(a.start <= b.stop and b.start <= a.stop for a, b in zip(voxels_of(one), voxels_of(other), strict=True))


def _rise(build, old, new):
    """The median change of the ground under some edits, or of the water where they stand over it in both bakes."""
    rises = set()
    for edit in build:
        _, rows, across = voxels_of(edit)
        for at in itertools.product(range(rows.start, rows.stop), range(across.start, across.stop)):
            afloat = 0 <= old.water[at] <= edit["y"] and new.water[at] >= 0
            rises.add((at, new.water[at] - old.water[at] if afloat else new.ground[at] - old.ground[at]))
    return int(statistics.median(rise for _, rise in rises))


def carried(log, old, new):
    """A log whose builds have moved from the bake `old` to `new`, or None if one would leave the world."""
    builds, tall = [], len(new["blocks"])
    for edit in (edit for edit in edits_in(log) if "block" in edit):
        joined = [build for build in builds if any(_touch(edit, other) for other in build)]
        builds = [build for build in builds if build not in joined] + [[edit, *itertools.chain(*joined)]]
    rises = [_rise(build, old, new) for build in builds]

    def move(edit):
        own = [rise for build, rise in zip(builds, rises, strict=True) if any(_touch(edit, one) for one in build)]
        own = own or [_rise([edit], old, new)]  # only a removal of sources can touch no build, or several
        bottom, top = edit["y"] + min(own), edit["y"] + edit["size"][1] + max(own)
        if edit.get("block", "air") == "air" and top > 0 and bottom < tall:
            bottom, top = max(bottom, 0), min(top, tall)
        return edit | {"y": bottom, "size": [edit["size"][0], top - bottom, edit["size"][2]]}

    moved = tuple(entry if entry == SPELL else list(map(move, entry)) for entry in log)
    return moved if all(0 <= edit["y"] <= tall - edit["size"][1] for edit in edits_in(moved)) else None


def missing_from(log, kept):
    """The entries of `log` that `kept` lacks. `kept` must have no others, and the same order."""
    rest, missing = list(kept), []
    for entry in log:
        rest.pop(0) if rest[:1] == [entry] else missing.append(entry)
    assert not rest, f"the log has entries that nobody made: {rest}"
    return tuple(missing)
