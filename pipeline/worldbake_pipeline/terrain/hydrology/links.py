"""Splitting a finished river graph into stream links."""

from collections.abc import Iterator

import numpy as np

from worldbake_pipeline.base.jit import Array


def stream_links(edges: Array, nodes: int) -> Iterator[list[int]]:
    """The runs of nodes from one source, junction or fork to the next."""
    leaving, arriving = (np.bincount(ends, minlength=nodes) for ends in edges.T)
    simple = ((leaving == 1) & (arriving == 1)).tolist()
    below = dict(edges.tolist())
    for upper, lower in edges.tolist():
        if not simple[upper]:
            run = [upper, lower]
            while simple[run[-1]]:
                run.append(below[run[-1]])
            yield run
