"""A world on disk. This is the only package that uses h5py."""
