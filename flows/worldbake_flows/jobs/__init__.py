"""What Prefect lacks: jobs that are accepted while it is down, queue by world, and resume after a kill."""
