"""Roads: those that a recipe draws, and those between towns.

- `network_plan` joins the towns on the global grid, in stretches between waypoints. `stretches` builds one of them.
- `drawn` builds a recipe's road, on an `alignment` that `routed` may search for. `draping` builds a map's.
- Both find their line by `routing`. `laying` gives a line its `profiles` and its bridges, which makes it a `Way`.
- `paving` applies ways to any window. Their slabs and bridges are in `voxels.roads`.
"""
