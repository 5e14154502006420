"""Local reshaping: a landform with `local = true` changes the finished land, and nothing beyond its reach.

`reshape.py` tells the story. Its result is a `LandPatch`, which is laid over the ground, the lakes and the rivers.
"""
