"""The world's large forms, on the one global grid where drainage can be solved whole."""
