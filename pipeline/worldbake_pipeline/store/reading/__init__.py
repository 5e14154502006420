"""Reading one revision of a world."""
