"""A river's form: its size, bends, long profile, cross-sections and banks. For the terms, see `hydrology`."""
