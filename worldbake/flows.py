"""The Prefect flows. Call them from your own, or run the deployments of `worldbake deploy`. See docs/deployment.md."""

from worldbake_flows.flows import bake, export, grow, settle, weather

__all__ = ["bake", "export", "grow", "settle", "weather"]
