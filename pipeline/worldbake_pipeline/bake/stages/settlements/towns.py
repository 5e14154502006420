"""The towns stage: every town's site and name, chosen before any region exists. A wild world has no such stage."""

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.stages.environment import load_warmth
from worldbake_pipeline.bake.stages.landscape import load_landscape, load_scale
from worldbake_pipeline.bake.stages.rivers import load_trunks
from worldbake_pipeline.fluids.springs import spring_centres
from worldbake_pipeline.life.towns.siting import choose_sites
from worldbake_pipeline.recipe.features.built import Site
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.format.towns import TownSite, read_towns, write_towns
from worldbake_pipeline.store.task_records import TaskRecord

USES = "towns.enabled towns.spacing towns.names fluids.springs sea_level datum block_height voxels.height detail.limit"


def has_towns(recipe: SizedRecipe) -> bool:
    return recipe.towns.enabled or any(site.town for site in recipe.drawn(Site))


def run(plan: Plan, task: Task) -> TaskRecord:
    springs, (x, z) = plan.recipe.fluids.springs, plan.record("spawn").facts["spawn"]
    centres = spring_centres(springs, plan.window, plan.record("rivers").facts["crater"])
    hazards = [(*centre, spring.stream + spring.radius) for spring, centre in zip(springs, centres, strict=True)]
    land = load_landscape(plan), load_trunks(plan).network, load_warmth(plan), load_scale(plan).block_height
    sites = choose_sites(plan.recipe, *land, (x, z), hazards)
    return TaskRecord(files={"towns": write_towns(plan.folder, sites)})


def load_sites(plan: Plan) -> tuple[TownSite, ...]:
    return read_towns(plan.folder, plan.record("towns").files["towns"]) if "towns" in plan.stages else ()
