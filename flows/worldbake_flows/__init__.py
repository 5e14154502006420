"""Prefect flows. They are thin: they schedule the engine's plan, and add retries, logs and artifacts."""

from worldbake_flows.environment import keep_private

keep_private()
