"""The voxel fluid rule, and running it to rest.

- A cell is one voxel. Its key is an int64 that packs its x, y and z: see `rule.pack_keys`. Sets of cells are passed as
  one-dimensional arrays of keys.
- A cell's state packs its block and its level: see `voxels.blocks`. Levels 1 to 7 flow, and 8 is a source.
- A cell is restless if the rule would change it. To wake a cell is to have the rule look at it again.
- Renewal turns a cell into a source when enough of its side neighbours are sources.
- A pass edits a published world, runs its fluids, and publishes the result.
- The journal holds the cells that were still pending when the last pass stopped.
"""
