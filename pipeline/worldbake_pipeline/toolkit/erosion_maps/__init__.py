"""The maps of erosion that artists texture by. `reading.ErosionMaps` is the way in."""
