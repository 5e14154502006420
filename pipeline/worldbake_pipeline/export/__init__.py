"""Writing a world as a game host wants it: one module for each host."""
