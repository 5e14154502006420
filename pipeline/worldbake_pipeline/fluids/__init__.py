"""The voxel fluid rule, and running it to rest."""
