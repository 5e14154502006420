"""Grouping edits into builds, and moving a build up or down as a whole."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.edits.boxes import Edit

BATCH = 1024  # boxes in one query, to bound the pairs that share columns but do not touch


def _touching(edits: Sequence[Edit]) -> Array:
    """Int [2, pair]: the edits whose boxes overlap, or meet at a face, an edge or a corner."""
    low = np.array([(edit.x, edit.y, edit.z) for edit in edits])
    high = low + [edit.size for edit in edits]
    tree, pairs = shapely.STRtree(footprints := shapely.box(low[:, 0], low[:, 2], high[:, 0], high[:, 2])), []
    for start in range(0, len(edits), BATCH):
        one, other = found = tree.query(footprints[start : start + BATCH]) + np.array([[start], [0]])
        pairs.append(found[:, (low[one, 1] <= high[other, 1]) & (low[other, 1] <= high[one, 1])])
    return np.concatenate(pairs, axis=1)


def _shifted(edit: Edit, least: int, most: int, voxel_height: int) -> Edit:
    """An edit's box swept over a range of offsets. One that only clears is cut off at the world's top and bottom."""
    bottom, top = edit.y + least, edit.y + edit.size[1] + most
    if edit.block in (None, "air") and top > 0 and bottom < voxel_height:
        bottom, top = max(bottom, 0), min(top, voxel_height)
    return edit.model_copy(update={"y": bottom, "size": (edit.size[0], top - bottom, edit.size[2])})


def carry_builds(edits: Sequence[Edit], rises: Sequence[Array], voxel_height: int) -> list[Edit]:
    """Move each build by the median rise of its columns. The results may lie outside the world.

    `rises` has, for each edit, int [2, column]: a number for the column, and how far the ground there has risen.
    Removing sources builds nothing, so it joins no builds together, and follows each one that it touches.
    """
    builds = np.array([not edit.remove_sources for edit in edits])
    one, other = pairs = _touching(edits)
    joined = pairs[:, builds[one] & builds[other]]
    graph = coo_array((np.ones(joined.shape[1], bool), tuple(joined)), shape=(len(edits), len(edits)))
    count, build_of = connected_components(graph, directed=False)
    members: list[list[Array]] = [[] for _ in range(count)]
    for build, rise in zip(build_of, rises, strict=True):
        members[build].append(rise)
    distinct = (np.unique(np.concatenate(parts, axis=1), axis=1)[1] for parts in members)
    offsets = np.array([int(np.median(rise)) if len(rise) else 0 for rise in distinct])[build_of]
    removal, build = pairs[:, ~builds[one] & builds[other]]
    least, most = offsets.copy(), offsets.copy()
    least[removal] = most[removal] = offsets[build]
    np.minimum.at(least, removal, offsets[build])
    np.maximum.at(most, removal, offsets[build])
    return [
        _shifted(edit, low, high, voxel_height) if low or high else edit
        for edit, low, high in zip(edits, least.tolist(), most.tolist(), strict=True)
    ]
