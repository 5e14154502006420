"""Elevation files (DEMs and heightmaps): reading them, and resampling them onto a world's square cells.

A sample is one of a file's own cells, and a void is a sample with no height. White is the greatest value that an image
can store. Each format's reader gives a `Raster` of stored values, and `readers.open_elevation` turns one or more into
an `Elevation` in metres.
"""
