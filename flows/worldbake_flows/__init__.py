"""Prefect flows, their deployments, and what they may be asked for. `service/` has what Prefect lacks."""

from worldbake_flows.prefect.environment import disable_telemetry

disable_telemetry()
