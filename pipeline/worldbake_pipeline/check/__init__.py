"""Verifying a stored world: its hashes, and the invariants of its maps, rivers and voxels."""
