"""A Luanti world that a running service generates. The mod's side is in mod/live*.lua.

The unit is a column: the stack of mapchunks over 80 × 80 nodes. The mod keeps each one that it is sent, as the base of
a later merge, so the service keeps nothing about a game and needs no old revision.
"""
