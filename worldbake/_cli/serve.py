"""`worldbake serve`, `worldbake worker` and `worldbake deploy`."""

import gc
import os
from pathlib import Path
from typing import Annotated

import typer

from worldbake._cli.app import app
from worldbake_pipeline.base.errors import InputError

Data = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Holds worlds/, uploads/ and service/. Default: this folder.")
]


@app.command()
def serve(
    data: Data = None,
    host: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Default: 127.0.0.1. Any other needs WORLDBAKE_TOKEN.")
    ] = None,
    port: Annotated[int | None, typer.Option(metavar="N", min=0, max=65535, help="Default: 8000.")] = None,
    schedules: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: config/schedules.toml.")] = None,
    no_worker: Annotated[
        bool, typer.Option("--no-worker", help="Only serve and queue. Workers elsewhere then run the jobs.")
    ] = False,
) -> None:
    """Serve worlds over HTTP, and run bakes and schedules with Prefect: its own, or the one at PREFECT_API_URL."""
    gc.disable()  # imports make little garbage, and collecting delays the first tile; `serve` turns it on again
    from worldbake_api import server
    from worldbake_flows.settings import load_settings

    server.serve(load_settings(data=data, host=host, port=port, schedules=schedules), not no_worker)


def _require_prefect_url() -> None:
    if not os.environ.get("PREFECT_API_URL"):
        raise InputError("PREFECT_API_URL: must name a Prefect server. `worldbake serve` alone starts its own.")


@app.command()
def worker(data: Data = None) -> None:
    """Run the jobs and schedules of a service that has --no-worker, with the Prefect server at PREFECT_API_URL."""
    _require_prefect_url()
    from worldbake_flows.processes.worker import main
    from worldbake_flows.settings import load_settings

    main(load_settings(data=data))


@app.command()
def deploy(
    pool: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="It is made if there is none. Default: the service's present one."),
    ] = None,
    data: Data = None,
) -> None:
    """Register the flows on a Prefect work pool, and send the service's jobs there, for `prefect worker start`."""
    _require_prefect_url()
    from worldbake_flows.prefect import deployments
    from worldbake_flows.settings import load_settings

    print(*deployments.deploy(load_settings(data=data), pool), sep="\n")
