"""Verifying a stored world: its hashes, and every promise about its water and its voxels."""
