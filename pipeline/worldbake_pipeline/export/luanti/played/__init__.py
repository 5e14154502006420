"""A world that has been played: its files and mapblocks, and merging new land into them."""
