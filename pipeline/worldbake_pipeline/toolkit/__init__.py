"""The terrain toolkit: the engine's kernels behind checked arguments, for use on their own."""
