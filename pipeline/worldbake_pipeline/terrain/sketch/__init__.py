"""What a recipe's drawn features do.

- Shaping features, and the masks of land and uplift, guide erosion on the global grid: see `landscape.guided`.
- Local features are earthworks on the finished land. `surveying` fixes their levels once, and `mounds`, `sites` and
  `zones` apply them to any window. Roads have their own package.
- `importing` makes features from a vector file's records, and `maps` from those with OpenStreetMap's tags.
- A line is float64 [points, 2], as x and z in world cells. A third column, where there is one, is metres of height.
"""
