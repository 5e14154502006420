"""The service's back end: Prefect flows and deployments, jobs, schedules, webhooks and worker processes."""

import os

# Prefect reports usage by default. It reads these settings once, as it is imported, so they are set before that.
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
os.environ["DO_NOT_TRACK"] = "1"
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
