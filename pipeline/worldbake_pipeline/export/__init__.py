"""Exports of a world: a package for each host, `formats` for open formats, and `common` for what they share.

A host is the game or engine that reads an export. The sidecar is the file `worldbake-export.json`, which holds the
values that the import needs and a hash of each file.
"""
