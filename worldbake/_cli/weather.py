"""`worldbake weather`."""

from typing import Annotated, Any

import typer

from worldbake._cli.app import WorldFolder, app
from worldbake._cli.display import progress_bars


@app.command()
def weather(
    folder: WorldFolder,
    sky: Annotated[str | None, typer.Option(metavar="rain|sun", help="Default: the other one than last time.")] = None,
    steps: Annotated[int, typer.Option(metavar="N", help="How long the spell lasts.")] = 8,
    amount: Annotated[float | None, typer.Option(help="Water added or taken in a step. Default: seeded.")] = None,
) -> None:
    """Run a spell of rain or sun on a world, as a new revision."""
    from worldbake._weather import run_weather

    asked: Any = sky
    with progress_bars() as show:
        world = run_weather(folder, asked, steps=steps, amount=amount, progress=lambda *at: show("regions", *at))
    print(f"Published revision {world.revision}, after {steps} steps of {world.manifest.log[-1]['sky']}.")
