"""Real elevation files: reading them, and bringing them onto a world's square cells."""
