"""Erosion at full resolution.

A process's reach is the greatest distance, in cells, over which one cell can affect another. The processes that a bake
uses have a finite reach, so each region can be eroded on its own, given a margin (its halo) that wide.
"""
