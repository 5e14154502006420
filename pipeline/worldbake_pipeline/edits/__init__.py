"""Editing a published world: set voxels, settle the fluids, update the maps, and commit."""
