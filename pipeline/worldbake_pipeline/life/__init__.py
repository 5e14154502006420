"""A world's climate, biomes, plants and caves.

Everything here follows from a hash of the seed and a world position, so regions agree on whatever crosses a border.
"""
