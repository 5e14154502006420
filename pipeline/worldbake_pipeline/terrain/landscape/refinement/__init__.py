"""Side valleys that the global grid is too coarse for, tile by tile, and their fit to older regions."""
