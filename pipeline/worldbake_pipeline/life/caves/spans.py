"""Columns of vertical spans, in which overlapping caves merge, so that each has one true floor and one ceiling.

`heads`, int32 [z, x], has each column's first span, or 0. `spans` is int32 [span, 4]. Its row 0 is no span, and holds
the number of the last row in use. The caller allocates enough rows.
"""

from worldbake_pipeline.base.jit import Array, inlined

BOTTOM, TOP, TAG, NEXT = range(4)


@inlined
def put_span(spans: Array, heads: Array, z: int, x: int, at: int, bottom: int, top: int, tag: int) -> None:
    """Overwrite a column's span `at`, or add one to the column if that is 0."""
    row = at
    if not at:
        spans[0, 0] = row = spans[0, 0] + 1
        spans[row, NEXT], heads[z, x] = heads[z, x], row
    spans[row, BOTTOM], spans[row, TOP], spans[row, TAG] = bottom, top, tag


@inlined
def merge_span(spans: Array, heads: Array, z: int, x: int, bottom: int, top: int, tag: int) -> None:
    """Add a span, and join it with those that it touches. The greatest tag stays."""
    at, before, kept, low, high, greatest = heads[z, x], 0, 0, bottom, top, tag
    while at:
        if spans[at, BOTTOM] <= top + 1 and bottom <= spans[at, TOP] + 1:
            low, high, greatest = min(low, spans[at, BOTTOM]), max(high, spans[at, TOP]), max(greatest, spans[at, TAG])
            if kept:
                spans[before, NEXT], at = spans[at, NEXT], before
            else:
                kept = at
        before, at = at, spans[at, NEXT]
    put_span(spans, heads, z, x, kept, low, high, greatest)


@inlined
def cut_span(spans: Array, heads: Array, z: int, x: int, at: int, bottom: int, top: int) -> None:
    """Take a range out of a column's span `at`. One that loses all stays listed, with its top under its bottom."""
    low, high = spans[at, BOTTOM], spans[at, TOP]
    if low < bottom and top < high:
        put_span(spans, heads, z, x, 0, top + 1, high, spans[at, TAG])
    spans[at, BOTTOM], spans[at, TOP] = (low, min(high, bottom - 1)) if low < bottom else (max(low, top + 1), high)
