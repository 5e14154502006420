"""Ground, water and plants as triangles, and the glTF files that hold them.

The axes are glTF's and our own: x east, y up and z south, in metres from the window's first cell.
"""
