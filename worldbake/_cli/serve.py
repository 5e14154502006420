"""`worldbake serve` and `worldbake worker`."""

import gc
import os
from pathlib import Path
from typing import Annotated

import typer

from worldbake._cli.app import app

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
        bool, typer.Option("--no-worker", help="Only serve and queue. `worldbake worker` then runs the jobs.")
    ] = False,
) -> None:
    """Serve worlds over HTTP, and run bakes and schedules with Prefect: its own, or the one at PREFECT_API_URL."""
    gc.disable()  # imports make little garbage, and looking for it delays the first tile; `serve` turns it on again
    from worldbake_api import server
    from worldbake_flows.settings import load_settings

    server.serve(load_settings(data=data, host=host, port=port, schedules=schedules), not no_worker)


@app.command()
def worker(data: Data = None) -> None:
    """Run the jobs and schedules of a service that has --no-worker, with the Prefect server at PREFECT_API_URL."""
    from worldbake_flows.settings import load_settings
    from worldbake_pipeline.base.errors import InputError

    if not os.environ.get("PREFECT_API_URL"):
        raise InputError("PREFECT_API_URL: must name a Prefect server. `worldbake serve` alone starts its own.")
    from worldbake_flows.worker import main

    main(load_settings(data=data))
