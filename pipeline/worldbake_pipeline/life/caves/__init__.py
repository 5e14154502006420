"""Caves. They are planned on the coarse environment, as passages between the nodes of a lattice.

Carving then keeps a roof under the real ground, seals their water, and furnishes them. `Underground` is the way in.
"""
