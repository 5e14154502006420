"""What lies on the ground: the splat maps, soil, plants and the effects of weather.

- A splat map holds, for each cell, the share of the ground that each material covers, in bytes.
- A slope is 1 − normal.y: 0 on level ground, and 1 on a wall.
- A spell is a run of steps of rain, or of sun.
- A grain is the height, in metres, by which small features are measured: see `landscape.global_grid.grain`.
"""
