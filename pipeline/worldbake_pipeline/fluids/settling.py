"""Running the rule to rest: synchronous ticks that skip idle time and visit only cells that can change."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.fluids.rule import INTERVAL, Rules, distinct
from worldbake_pipeline.fluids.volume import NO_KEYS, Moves, Volume
from worldbake_pipeline.voxels.blocks import SOURCE, STATE_BITS, level_of

CYCLE_CHECK_AFTER = 256  # steps; most runs have ended by then
KEY_STRIDE = (1 << STATE_BITS) + 3  # above any state, so that a key and a state combine without overlap


class FluidRun(NamedTuple):
    """How a run ended. It is at rest if nothing is pending."""

    pending: Array = NO_KEYS  # the keys of the cells that may yet change
    clock: int = 0  # the tick that it stopped at
    updates: int = 0  # how many times a cell changed
    renewed: int = 0  # cells that became sources
    repeats: bool = False  # it came back to an earlier state, and so will never rest


def _signature(moves: Moves) -> int:
    """A hash of some changes. Its running XOR repeats when the volume returns to an earlier state."""
    mixed = np.concatenate([moves.keys * KEY_STRIDE + states for states in (moves.old, moves.new)]).view(np.uint64)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(factor)
    return int(np.bitwise_xor.reduce(mixed))


def run_to_rest(
    volume: Volume,
    rules: Rules,
    woken: Array,
    clock: int = 0,
    ticks: float = math.inf,
    max_updates: float = math.inf,
    on_change: Callable[[Array], None] | None = None,
) -> FluidRun:
    """Run the rule from the keys in `woken` until nothing moves, changing `volume` in place.

    Each fluid steps at the multiples of its interval, and all that step together see one snapshot. `on_change` is given
    the keys that each step changed.

    It stops early after `ticks`, after the tick that passes `max_updates`, or on finding a cycle. Resuming from the
    returned clock and pending cells gives the same result as one longer run.
    """
    intervals, end = rules.flows[:, INTERVAL], clock + ticks
    waiting, updates, renewed, steps = NO_KEYS, 0, 0, 0
    # One fluid always comes to rest. Several can cycle: a reaction that leaves air is refilled for ever.
    signature, seen, period, repeats = 0, set[tuple[int, int]](), 1, False
    woken = distinct(woken)
    while True:
        moves, blocked = volume.propose(rules, woken)
        waiting = distinct(waiting, blocked) if len(blocked) else waiting
        moving = moves.fluids[moves.old != moves.new]
        if not len(moving) or repeats or updates >= max_updates:
            break
        due = (clock // intervals + 1) * intervals
        if (clock := int(due[moving].min())) > end:
            clock = int(end)
            break
        made = volume.apply(rules, moves.winners(due[moves.fluids] == clock))
        updates, renewed = updates + len(made.keys), renewed + int(np.count_nonzero(level_of(made.new) == SOURCE))
        if on_change:
            on_change(made.keys)
        steps += 1
        if steps > CYCLE_CHECK_AFTER and len(intervals) > 1:
            if (longer := math.lcm(period, *intervals[distinct(moving)].tolist())) != period:
                period, seen = longer, set()
            signature ^= _signature(made)
            repeats = (signature, clock % period) in seen
            seen.add((signature, clock % period))
        woken = distinct(made.keys + rules.wakes[:, None], moves.keys)
    return FluidRun(distinct(moves.keys, waiting), clock, updates, renewed, repeats)
