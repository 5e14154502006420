"""The world's large forms, on the one global grid where drainage can be solved whole.

- The global grid covers the whole world. Each of its grid cells stands for a block of `step` × `step` world cells.
  Arrays here are float32 [z, x] on that grid, unless they are said to be otherwise.
- Heights "in cells" are metres divided by the recipe's `cell_size`.
- A cell's `area` is the number of world cells that drain through it.
- A grain is the height, in metres, by which small features such as banks are measured: see `global_grid.grain`.
- Land is either generated from the recipe alone, or built from a DEM: an elevation file, or the recipe's `base`.
"""
