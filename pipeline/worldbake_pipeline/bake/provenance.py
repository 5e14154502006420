"""Recording what made a bake, and saying how another bake's making differs."""

import functools
import platform
import sys
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

import xxhash

from worldbake_pipeline.bake.inputs import keep_inputs
from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.stages.settle import region_files
from worldbake_pipeline.bake.steps.spec import StepSpec, code_key, hash_json
from worldbake_pipeline.bake.steps.table import REGION_STEPS
from worldbake_pipeline.base.user_fingerprint import UNHASHABLE, user_fingerprint
from worldbake_pipeline.store.files import verify_once
from worldbake_pipeline.store.format.hdf5 import read_datasets
from worldbake_pipeline.store.format.land import corner_name
from worldbake_pipeline.store.format.manifest import Manifest, RegionFile
from worldbake_pipeline.store.format.provenance import Provenance

PACKAGES = ("worldbake", "numpy", "scipy", "numba", "shapely", "rasterio", "pillow", "h5py", "isal")


@functools.cache
def _versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in PACKAGES} | {"processor": platform.machine()}


def _step_key(step: StepSpec) -> str:
    """Three hashes: of what a user's step declares, of all that its fingerprint depends on but its code, and of that.

    So a step can be compared even after an upgrade, by the first.
    """
    code, _, version = step.version.partition(" ")
    declared = hash_json(version, step.reads, step.writes, step.reach)
    tools = hash_json(_versions(), sys.version_info[:2], code_key(user_fingerprint))
    return f"{declared}-{tools}-{'' if code.startswith(UNHASHABLE) else code[:24]}"


def _user_steps(plan: Plan) -> dict[str, str]:
    built_in = {step.name for step in REGION_STEPS}
    return {step.name: _step_key(step) for step in plan.table if step.name not in built_in}


def changed_steps(recorded: Provenance, plan: Plan) -> Iterator[str]:
    """Which of a plan's steps are known not to be those of a world's bake. Earlier releases recorded one hash."""
    for name, key in _user_steps(plan).items():
        then, now = recorded.steps.get(name, "").split("-"), key.split("-")
        if name not in recorded.steps:
            yield f"the step {name} is new"
        elif len(then) == len(now) and (then[0] != now[0] or (then[1] == now[1] and then[2] != now[2])):
            yield f"the step {name} has changed"


def region_name(region: RegionFile) -> str:
    return corner_name(region.x, region.z)


def hash_values(folder: Path, region: RegionFile, layers: Iterable[str]) -> str:
    """A hash of some layers of a region. Unlike the file's hash, it does not depend on how the file was written."""
    verify_once(folder, region)
    tables = read_datasets(folder / region.file, (f"hashes/{name}" for name in sorted(layers)))
    return xxhash.xxh3_128_hexdigest(b"".join(table.astype("<u8").tobytes() for table in tables.values()))


def baked_hashes(plan: Plan) -> dict[str, str]:
    """`Provenance.regions` for a plan's regions. Settling is left out, since a new neighbour can add to it."""
    return {region_name(region): hash_values(plan.folder, region, plan.layers) for region in region_files(plan)}


def record_provenance(plan: Plan, baked: Manifest) -> Provenance:
    """Describe a fresh bake, and copy its inputs into the world."""
    regions = baked_hashes(plan)
    return Provenance(
        versions=_versions(),
        steps=_user_steps(plan),
        inputs=keep_inputs(plan.folder, baked.recipe),
        regions=regions,
        ground=hash_json(regions, baked.network.sha256),
    )


def differences(recorded: Provenance, plan: Plan) -> Iterator[str]:
    """What is known to differ between a world's bake and a plan of its recipe."""
    yield from changed_steps(recorded, plan)
    for name, version in _versions().items():
        if (was := recorded.versions.get(name, version)) != version:
            yield f"{name} was {was} and is {version}"
