"""Updating a played world, for any host: a three-way merge of what we wrote, what was played and a new revision.

The base is the land as we last wrote it, without any player's change. A box is uint16 [y, z, x] of the ids of a
`StatePalette`.
"""
