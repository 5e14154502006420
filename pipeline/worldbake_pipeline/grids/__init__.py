"""Arrays over cells, with no knowledge of worlds: windows, resampling, noise and flow routing.

Terms that the other packages use too:

- Arrays are indexed [z, x], where x runs east and z south. A flat array is such a grid raveled, so that the cell (x, z)
  has the index z * width + x.
- A key is an integer from `randomness.subkey` that seeds one use of randomness.
- A cell's receiver is the neighbour that it drains to, and its donors are the cells that drain to it.
- An outlet is a cell where water leaves the grid. It is its own receiver.
"""
