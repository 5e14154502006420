"""Progress bars and summaries. Users' text is printed as it is, never as markup."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from worldbake_pipeline.grids.window import enclosing

if TYPE_CHECKING:
    from worldbake_pipeline.store.reading.world import World


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """A function of (name, done, total) that keeps one bar for each name, on standard error."""
    from worldbake_pipeline.base.jit import when_compiling

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    bars: dict[str, TaskID] = {}
    note = "Compiling kernels for this machine. Later runs skip this."
    with (
        Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress,
        when_compiling(lambda: print(note, file=sys.stderr)),
    ):

        def show(name: str, done: int, total: int) -> None:
            if name not in bars:
                bars[name] = progress.add_task(name)
            progress.update(bars[name], completed=done, total=total)

        yield show


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _format_length(metres: float) -> str:
    return f"{metres / 1000:,.1f} km" if metres >= 1000 else f"{metres:,.1f} m"


def _format_area(square_metres: float) -> str:
    return f"{square_metres / 1e6:,.1f} km²" if square_metres >= 1e6 else f"{square_metres:,.0f} m²"


def describe_world(world: "World") -> dict[str, str]:
    facts, (width, depth) = world.summary, world.size
    lakes, rivers = "none", "none"
    cells = sum(region.width * region.depth for region in world.baked)
    size, land = f"{width} × {depth} cells of {world.cell_size:.4g} m", f"{facts['land_cells'] / cells:.0%} land"
    extent = {"size": f"{size}, {land}"}
    if not world.complete:
        baked = f"{format_count(len(world.baked), 'region')}, {100 * cells / (width * depth):.3g}% of the world"
        extent = {"size": size, "baked": f"{baked}, within {','.join(map(str, enclosing(world.baked)))}; {land}"}
    if facts["lakes"]:
        lakes = f"{facts['lakes']}; the largest {_format_area(facts['largest_lake_area'])}"
        lakes += f", the deepest {_format_length(facts['deepest_lake'])}"
    if facts["rivers"]:
        rivers = f"{facts['rivers']}; {_format_length(facts['river_length'])} of channels"
        rivers += f", up to {_format_length(facts['widest_river'])} wide"
    said = {"assumed": facts.get("assumptions"), "warnings": facts.get("warnings")}
    rows = extent | {
        "ground": f"{facts['lowest']:,.0f} to {facts['highest']:,.0f} m",
        "voxels": f"{world.voxel_height} high, of {world.block_height:.4g} m; y={world.sea_level} is {world.datum:g} m",
        "lakes": lakes,
        "rivers": rivers,
        "deltas": str(facts["deltas"] or "none"),
    }
    return rows | {name: "\n".join(lines) for name, lines in said.items() if lines}


def print_rows(rows: dict[str, str]) -> None:
    width = max(10, *map(len, rows))
    for name, text in rows.items():
        print(f"{name:<{width}} {text}".replace("\n", "\n" + " " * (width + 1)))
