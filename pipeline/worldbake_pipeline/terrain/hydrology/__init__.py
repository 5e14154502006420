"""Where water goes and where it stands: drainage, lakes and rivers.

For the global grid, `step` and grains, see `landscape`. For receivers and flat arrays, see `grids`.

- A body is a piece of standing water, known by its number: 0 is none, 1 the sea, and the lakes follow.
- A cell's zone is the body whose water may cover it, if its ground is low enough.
- A node is a point on a river, at (x, z) in world cells. An edge joins it to a node downstream.
- A segment is an edge with the water's surface, radius and depth at both ends. See `stream_burning`.
- A link is the run of nodes between two sources, junctions or forks.
- A stem is a stream followed upstream through the largest donor at each junction.
- `drained` and `inflow` measure water as the world cells that would yield it at a runoff of 1000 mm a year.
- `unit` is one grain, in metres.
"""
