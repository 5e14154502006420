"""Halos: the window that each step of a pipeline must cover for the final result to be exact."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from worldbake_pipeline.grids.window import Window, enclosing


class HaloStep(NamedTuple):
    producers: Collection[int]  # indices of the earlier steps whose output it reads
    input_window: Callable[[Window], Window]  # the cells that a given window of its output depends on


class Footprint(NamedTuple):
    input: Window  # the cells that the step reads and computes
    output: Window  # the cells that must come out exact, because later steps read them


def trace_footprints(steps: Sequence[HaloStep], wanted: Iterable[int], window: Window) -> dict[int, Footprint]:
    """The footprint of each step, by index, that the `wanted` steps need in order to be exact over `window`.

    Halos accumulate from the last step back to the first. Steps that nothing needs are left out.
    """
    outputs, footprints = dict.fromkeys(wanted, window), {}
    for index in reversed(range(len(steps))):
        if index in outputs:
            needed = steps[index].input_window(outputs[index])
            footprints[index] = Footprint(needed, outputs[index])
            for producer in steps[index].producers:
                if (before := outputs.setdefault(producer, needed)) != needed:
                    outputs[producer] = enclosing([needed, before])
    return dict(reversed(footprints.items()))
