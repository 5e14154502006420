"""The files that a recipe names, for Dask workers that share only an object store with the coordinator."""

import dataclasses
import functools
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from worldbake_flows.jobs.uploads import map_files, named_files
from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.base.errors import WorldbakeError
from worldbake_pipeline.elevation.formats.sidecars import with_sidecars
from worldbake_pipeline.store import files

Inputs = dict[str, list[Path]]  # by the path in the recipe: the shared copies of that file and its sidecars


@contextmanager
def shared_inputs(plan: Plan) -> Iterator[Inputs]:
    """Share the recipe's files with the workers for the duration of a bake."""
    names = set(named_files(plan.recipe.model_dump(mode="json")))
    inputs = {name: copies for name in names if (copies := files.share(plan.folder, with_sidecars(Path(name))))}
    try:
        yield inputs
    finally:
        with suppress(WorldbakeError):
            for stored in (stored for paths in inputs.values() for stored in paths):
                files.remove(stored)


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="worldbake-inputs-")


def _fetch(stored: list[Path]) -> str:
    """Download a file and its sidecars, and return the file's path."""
    copies = [files.fetch(path, Path(_scratch().name, path.parent.name, path.name)) for path in stored]
    return str(copies[0])


def with_inputs(plan: Plan, inputs: Inputs) -> Plan:
    """On a worker: the plan with a recipe that names this machine's copies."""
    if not inputs:
        return plan
    keys = map_files(plan.recipe.model_dump(mode="json"), lambda _, name: _fetch(inputs[name]))
    return dataclasses.replace(plan, recipe=type(plan.recipe).model_validate(keys))
