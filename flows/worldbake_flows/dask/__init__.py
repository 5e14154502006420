"""Running a bake's tasks on Dask."""
