"""Prefect's deployments, tasks and flow runs."""
