"""The features that a recipe can draw. Positions, radii and widths are in cells, and heights in metres."""
