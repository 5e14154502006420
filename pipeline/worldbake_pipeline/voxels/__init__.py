"""Turning maps into blocks.

Voxel arrays are indexed [y, z, x], with y up. `blocks` holds indices into the palette, and `water_meta` the level of
the fluid. A chunk is one [3, 32, 32, 32] array: its blocks, its `water_meta` and its `block_state`.
"""
