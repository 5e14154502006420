"""Exports in open formats, which belong to no one host."""
