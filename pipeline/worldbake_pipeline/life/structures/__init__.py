"""Structures: boxes of blocks, where they stand, and how they are painted into a region.

`blueprint` is the box, and `placed` one that has a position. `siting` decides the positions from a `survey`, which is
the same for every region. `footing` prepares the ground, and `painting` makes the voxels.
"""
