"""Prefect's settings. It reads them once, as it is imported, so they are set before that."""

import os


def disable_telemetry() -> None:
    """Prefect reports usage by default. Nothing in worldbake does."""
    os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
    os.environ["DO_NOT_TRACK"] = "1"
    os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
