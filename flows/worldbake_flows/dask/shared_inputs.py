"""The files that a recipe names, for Dask workers that share only an object store with the coordinator."""

import dataclasses
import functools
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from worldbake_flows.jobs.uploads import map_files, named_files
from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.steps.spec import hash_json
from worldbake_pipeline.base.errors import WorldbakeError
from worldbake_pipeline.elevation.sidecars import with_sidecars
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.paths import BAKE_CACHE, ObjectPath

Inputs = dict[str, list[ObjectPath]]  # by the path in the recipe: where that file and its sidecars are in the store


@contextmanager
def shared_inputs(plan: Plan) -> Iterator[Inputs]:
    """Put them in the store for as long as the bake takes. A world in a folder needs none of this."""
    inputs = Inputs()
    if isinstance(plan.folder, ObjectPath):
        from worldbake_pipeline.store.files import objects

        for name in set(named_files(plan.recipe.model_dump(mode="json"))):
            paths = with_sidecars(Path(name))
            home = plan.folder / BAKE_CACHE / "inputs" / hash_json(*map(files.hash_file, paths))
            inputs[name] = [home / path.name for path in paths]
            for path in paths:
                objects.send(home / path.name, path)
    try:
        yield inputs
    finally:
        with suppress(WorldbakeError):
            for stored in (stored for paths in inputs.values() for stored in paths):
                files.remove(stored)


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="worldbake-inputs-")


def _fetch(stored: list[ObjectPath]) -> str:
    from worldbake_pipeline.store.files import bucket, object_cache

    home = Path(_scratch().name, stored[0].parent.name)
    for path in stored:
        if not (home / path.name).exists():
            object_cache.write(home / path.name, bucket.stream(path))
    return str(home / stored[0].name)


def with_inputs(plan: Plan, inputs: Inputs) -> Plan:
    """On a worker: the plan with a recipe that names this machine's copies."""
    if not inputs:
        return plan
    keys = map_files(plan.recipe.model_dump(mode="json"), lambda _, name: _fetch(inputs[name]))
    return dataclasses.replace(plan, recipe=type(plan.recipe).model_validate(keys))
