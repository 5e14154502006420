"""A reader for each format of elevation file."""
