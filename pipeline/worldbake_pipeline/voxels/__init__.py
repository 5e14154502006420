"""Turning maps into blocks."""
