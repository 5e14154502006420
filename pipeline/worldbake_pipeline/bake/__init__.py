"""Planning a bake and running it, whole or in part."""
