"""The stages of a bake. A task reads earlier tasks' files, writes its own, and returns a record of them."""
