"""The service's back end: Prefect flows and deployments, jobs, schedules, webhooks and worker processes."""

from worldbake_flows.prefect.environment import disable_telemetry

disable_telemetry()
