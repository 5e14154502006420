"""Stepping fluids as a host does, and recording what each step changed."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.fluids.rule import Rules, unpack_keys
from worldbake_pipeline.fluids.settling import FluidRun
from worldbake_pipeline.fluids.stepping import BUDGET, CAPACITY, MAX_CHANGES, Stepper
from worldbake_pipeline.fluids.volume import Volume
from worldbake_pipeline.voxels.blocks import SOURCE, block_of, level_of

Watch = Literal["ticks", "sweeps"]
MAX_WATCHED = 50_000  # a watched pass may set this many voxels, and stops after this many cell updates


@dataclass(frozen=True)
class Frame:
    """What one step changed. A step that changes nothing has no frame."""

    step: int  # ticks or sweeps since the edits, which are step 0
    cells: tuple[tuple[int, int, int, int, int], ...]  # x, y, z, and the new values of blocks and water_meta


def make_frame(step: int, keys: Array, states: Array) -> Frame:
    cells = np.stack([*unpack_keys(keys), block_of(states), level_of(states)], axis=1)
    return Frame(step, tuple(map(tuple, cells.tolist())))


def run_watched(
    volume: Volume, rules: Rules, woken: Array, clock: int, steps: float, max_updates: float, watch: Watch
) -> tuple[FluidRun, list[Frame]]:
    """Like `run_to_rest`, but stepping as a simulator does with its default budgets. A sweep counts as one tick."""
    stepper, frames, step, updates, renewed = Stepper(volume, rules, CAPACITY), list[Frame](), 0, 0, 0
    stepper.clock = clock
    stepper.wake(woken)
    while stepper.busy and step < steps and updates < min(max_updates, MAX_WATCHED):
        step += 1
        if len(keys := stepper.tick(BUDGET) if watch == "ticks" else stepper.sweep(MAX_CHANGES)):
            frames.append(make_frame(step, keys, states := volume.get(keys)))
            updates, renewed = updates + len(keys), renewed + int(np.count_nonzero(level_of(states) == SOURCE))
    return FluidRun(stepper.pending(), clock + step, updates, renewed), frames
