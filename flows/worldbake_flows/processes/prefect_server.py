"""The embedded Prefect server's process."""

import uvicorn
from prefect.server.api.server import create_app

from worldbake_flows.processes.logs import configure_logs
from worldbake_flows.settings import ServiceSettings


def main(settings: ServiceSettings, port: str) -> None:
    configure_logs(settings, process="prefect")
    uvicorn.run(
        create_app(), host="127.0.0.1", port=int(port), log_config=None, access_log=False, timeout_graceful_shutdown=2
    )
