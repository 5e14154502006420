"""Storing and reading worlds, in a folder or an object store. This is the only package that uses h5py."""
