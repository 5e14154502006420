"""Writing a world as a game host wants it: one module for each host.

A host is the game or engine that reads an export. The sidecar is the file `worldbake-export.json`, which holds the
facts that the import needs and a hash of each file.
"""
