"""Baking on the land that a world already has, whichever release made it."""
