"""Land that is given, as an elevation file or a base: reading it onto the global grid, and how far it may change."""
