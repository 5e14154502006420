"""Towns: where they stand, what they are called, and how each is laid out and built."""
