"""The last stage of a growth: join the new regions to the world's, and publish them as its next revision."""

from dataclasses import replace

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.provenance import baked_hashes
from worldbake_pipeline.bake.stages import settle, spring_clearance
from worldbake_pipeline.bake.stages.land import keep_land
from worldbake_pipeline.bake.stages.patching.patched import patched_network_record
from worldbake_pipeline.bake.stages.publish import summarize_regions
from worldbake_pipeline.edits.growth import join_growth
from worldbake_pipeline.fluids.baking import recipe_catalogue
from worldbake_pipeline.grids.window import enclosing
from worldbake_pipeline.store.format.layers import BLOCK_STATE, LAYERS
from worldbake_pipeline.store.format.manifest import Journal, Manifest, RegionFile
from worldbake_pipeline.store.format.preview_file import mark_stale
from worldbake_pipeline.store.history.growths import publish_grown
from worldbake_pipeline.store.reading.life import describe_blocks


def _with_new_blocks(plan: Plan, manifest: Manifest) -> Manifest:
    """A manifest with the blocks and the states that are newer than it, and that the plan's regions may hold."""
    palette, recipe = recipe_catalogue(plan.recipe).palette, manifest.recipe
    life = recipe["life"] | plan.recipe.life.model_dump(mode="json", include={"blocks"})
    layers = manifest.stored_layers | {BLOCK_STATE: LAYERS[BLOCK_STATE]}
    changes = {"layers": tuple(layers), "layer_types": tuple(layers.values()), "recipe": recipe | {"life": life}}
    return describe_blocks(manifest.copy_with(None, palette=palette, **changes))


def _grown_manifest(plan: Plan, before: Manifest) -> Manifest:
    assert before.provenance
    rewritten, network = plan.record("settle").files, patched_network_record(plan)
    old = (
        RegionFile(**rewritten[file.file].model_dump()) if file.file in rewritten else file for file in before.regions
    )
    regions = sorted([*old, *settle.region_files(plan, "spring_clearance", "settle")], key=lambda one: (one.z, one.x))
    hashes, journal = before.provenance.regions | baked_hashes(plan), rewritten.get("journal")
    return _with_new_blocks(plan, before).copy_with(
        None,
        regions=tuple(regions),
        summary=before.summary | network.facts | summarize_regions(plan, before.summary),
        provenance=before.provenance.model_copy(update={"regions": hashes}),
        journal=before.journal or (Journal(**journal.model_dump()) if journal else None),
        land=keep_land(plan),
        network=network.files["network"],
        backdrop=before.backdrop if plan.is_partial else None,
    )


def publish_growth(plan: Plan) -> None:
    """Needs the writer's lock, under which `plan.growing` is the current revision, compacted."""
    assert plan.growing
    before = plan.growing
    for name, stage in ("spring_clearance", spring_clearance), ("settle", settle):
        plan = replace(plan, kept={**plan.kept, name: stage.run(plan, Task(name, name, "", plan.window))})
    manifest = join_growth(plan.folder, before, _grown_manifest(plan, before))
    mark_stale(plan.folder, enclosing(plan.regions) if manifest.backdrop else None)
    publish_grown(plan.folder, before, manifest)
