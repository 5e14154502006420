"""From a preset's name, a file or a dictionary to a validated recipe."""
