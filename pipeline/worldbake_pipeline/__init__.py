"""The engine: everything from a recipe to a stored world. Internal; programs import `worldbake`."""
