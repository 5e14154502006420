"""A region as a table of steps. `table.py` is the table, and `evaluator.py` runs any part of it.

A step reads and writes *values* by name. Most are maps: arrays [z, x] or [z, x, channel] over a window. A map
that the world stores is a *layer*. A *source* is a value that no step writes, such as the river network.
"""
