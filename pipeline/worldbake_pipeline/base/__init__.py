"""Shared by every package: errors, settings, reading documents, and compiling kernels."""
