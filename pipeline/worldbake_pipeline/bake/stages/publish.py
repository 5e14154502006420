"""The publish stage: draw the preview, and swap the manifest."""

import hashlib
import logging
from collections.abc import Callable, Mapping
from typing import Any

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.provenance import record_provenance
from worldbake_pipeline.bake.stages.backdrop import backdrop_key, store_backdrop
from worldbake_pipeline.bake.stages.erosion_record import store_erosion
from worldbake_pipeline.bake.stages.ground_limits import store_ground_limits
from worldbake_pipeline.bake.stages.land import keep_land, keep_landscape
from worldbake_pipeline.bake.stages.landscape import load_land_range, load_scale
from worldbake_pipeline.bake.stages.patching.patched import patched_network_record
from worldbake_pipeline.bake.stages.regions import last_file_key
from worldbake_pipeline.bake.stages.settle import region_files
from worldbake_pipeline.bake.stages.step_cache import cached_step_keys
from worldbake_pipeline.fluids.baking import recipe_catalogue
from worldbake_pipeline.fluids.textures import build_atlas
from worldbake_pipeline.pictures.preview import PREVIEW_SIDE, render_png
from worldbake_pipeline.store.files import StoredFile, put, read
from worldbake_pipeline.store.format.hdf5 import file_image
from worldbake_pipeline.store.format.manifest import FluidRecord, Journal, Manifest, RegionFile
from worldbake_pipeline.store.format.preview_file import PREVIEW, mark_stale, save_preview
from worldbake_pipeline.store.history.compaction import log_failure
from worldbake_pipeline.store.history.pruning import drop_superseded
from worldbake_pipeline.store.history.publishing import publish
from worldbake_pipeline.store.reading.life import describe_blocks
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.store.task_records import TaskRecord, is_stored, load_record, prune_bake_cache

FIGURES: dict[str, Callable[..., float]] = {"lowest": min, "highest": max} | dict.fromkeys(
    ("land_cells", "droplets", "spilled_columns", "renewed_sources"), sum
)


def _fluid_definitions(plan: Plan) -> dict[str, dict[str, Any]]:
    return {name: fluid.portable() for name, fluid in recipe_catalogue(plan.recipe).fluids.items()}


def _store_fluids(plan: Plan) -> FluidRecord:
    catalogue = recipe_catalogue(plan.recipe)
    atlas = build_atlas(catalogue.fluids)
    for warning in atlas.warnings:
        logging.getLogger("worldbake").warning("warning: %s", warning)
    return FluidRecord(
        active=plan.recipe.fluids.active,
        fingerprint=catalogue.fingerprint,
        definitions=_fluid_definitions(plan),
        atlas=put(plan.folder, "atlas", file_image({"layers": atlas.layers})),
        textures=atlas.places,
        washes_plants=True,
    )


def _drawn(plan: Plan) -> list[dict[str, Any]]:
    """The facts of the stages that apply local features."""
    return [plan.record(name).facts for name in ("reshaping", "earthworks") if name in plan.stages]


def summarize_regions(plan: Plan, before: Mapping[str, Any]) -> dict[str, Any]:
    """The summary's figures of the plan's regions, added to those of any regions `before`."""
    parts = [region.facts["figures"] | {"droplets": region.facts["droplets"]} for region in plan.records("regions")]
    parts += [plan.record("settle").facts["summary"], before]
    return {name: combine(part[name] for part in parts if name in part) for name, combine in FIGURES.items()}


def _frame(plan: Plan) -> dict[str, Any]:
    """The fields of a manifest by which region files are read."""
    recipe = plan.recipe
    return load_scale(plan)._asdict() | {
        "size": recipe.size,
        "cell_size": recipe.cell_size,
        "region_size": recipe.region_size,
        "land_range": load_land_range(plan),
        "palette": recipe_catalogue(recipe).palette,
        "biomes": tuple(recipe.life.biomes),
        "species": tuple(recipe.life.species),
        "layers": tuple(plan.layers),
        "layer_types": tuple(plan.layers.values()),
        "recipe": recipe.model_dump(mode="json"),
    }


def unsettled_manifest(plan: Plan, regions: tuple[RegionFile, ...]) -> Manifest:
    """A manifest to read regions by while they are being baked. It is never published."""
    network, definitions = plan.record("rivers").files["network"], _fluid_definitions(plan)
    fluids = FluidRecord.model_construct(definitions=definitions)  # type: ignore[call-arg]
    return describe_blocks(Manifest(**_frame(plan), summary={}, network=network, fluids=fluids, regions=regions))


def baked_manifest(plan: Plan) -> Manifest:
    """The manifest of a plan whose earlier stages are done, as yet without its provenance."""
    journal = plan.record("settle").files.get("journal")
    network, land = patched_network_record(plan), keep_land(plan)
    manifest = Manifest(
        **_frame(plan),
        summary=summarize_regions(plan, {}) | network.facts,
        georeference=plan.record("landscape").facts["georeference"],
        surveys={number: survey for facts in _drawn(plan) for number, survey in facts["surveys"].items()},
        spawn=plan.record("spawn").facts["spawn"],
        network=network.files["network"],
        towns=plan.record("towns").files["towns"] if "towns" in plan.stages else None,
        roads=plan.record("roads").files["roads"] if "roads" in plan.stages else None,
        diversions=plan.record("earthworks").files.get("diversions"),
        regions=tuple(region_files(plan, "spring_clearance", "settle")),
        land=land,
        backdrop=store_backdrop(plan) if plan.is_partial else None,
        ground_limits=store_ground_limits(plan),
        erosion=store_erosion(plan),
        landscape=keep_landscape(plan),
        fluids=_store_fluids(plan),
        journal=Journal(**journal.model_dump()) if journal else None,
    )
    return describe_blocks(manifest)


def run(plan: Plan, task: Task) -> TaskRecord:
    folder, manifest = plan.folder, baked_manifest(plan)
    if manifest.journal:
        logging.getLogger("worldbake").warning("warning: the fluids repeat a cycle, so the world is not at rest")
    for warning in (
        *manifest.summary.get("warnings", ()),
        *(one for facts in _drawn(plan) for one in facts["warnings"]),
    ):
        logging.getLogger("worldbake").warning("warning: %s", warning)
    manifest = manifest.model_copy(update={"provenance": record_provenance(plan, manifest)})
    picture, manifest = None, plan.replay(folder, manifest) if plan.replay else manifest
    if manifest.replay or not is_stored(folder, task.key) or load_record(folder, task.key).facts.get("edited"):
        with World(folder, manifest) as world:
            picture = render_png(world, longest=PREVIEW_SIDE)
        mark_stale(folder)
    revision = publish(folder, manifest).revision
    with log_failure(folder, "clearing up"):
        if picture:
            save_preview(folder, picture)
        keys = [*(stage.key for stage in plan.stages.values()), *cached_step_keys(plan).values(), last_file_key(plan)]
        keys += [key for facts in _drawn(plan) for key in facts.get("keys", ())]
        prune_bake_cache(folder, [*keys, backdrop_key(plan)] if manifest.backdrop else keys)
        if manifest.replay:
            drop_superseded(folder)
    # Record the hash of the picture as drawn. If saving it failed, the hashes differ and the next bake redraws it.
    drawn = hashlib.sha256(picture or read(folder / PREVIEW)).hexdigest()
    facts_of_revision = {"revision": revision, "edited": bool(manifest.replay)}
    return TaskRecord(files={"preview": StoredFile(file=PREVIEW, sha256=drawn)}, facts=facts_of_revision)
