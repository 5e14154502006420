"""Making the rest of a region follow the materials and the plants that a user's step has changed."""

from collections.abc import Collection

import numpy as np

from worldbake_pipeline.bake.steps.spec import Values
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.recipe.life_definitions import WATER_FORMS, Species
from worldbake_pipeline.terrain.sketch.drawn_layer import BUILT, MIXED, PAINT, VERGE
from worldbake_pipeline.voxels.columns import top_materials

SPLATS, PLANTINGS = ("splat", "splat2"), ("vegetation", "plants")
# The table's values that a step which writes one of those also reads, and the others that it then writes.
SPLAT_READS, SPLAT_WRITES = "splat splat2 drawn water_kind", "splat splat2 drawn material"
PLANT_READS = "water_kind cave_mouth drawn"


def changed_cells(new: Array, old: Array) -> Array:
    return np.asarray((new != old).reshape(*new.shape[:2], -1).any(axis=2))


def _as_shares(weights: Array) -> Array:
    """Uint8 [cells, channels] that sum to 255. The heaviest channel takes what rounding leaves."""
    shares = weights.astype(np.int32) * 255 // weights.sum(axis=1, keepdims=True, dtype=np.int32)
    shares[np.arange(len(shares)), weights.argmax(axis=1)] += 255 - shares.sum(axis=1)
    return shares.astype(np.uint8)


def repainted(written: Values, values: Values) -> dict[str, Array]:
    """The values in `SPLAT_WRITES`. The cells that changed are marked in `drawn`, so that weather leaves them."""
    splat, sediments = (written[name] if name in written else values[name].copy() for name in SPLATS)
    if not splat[painted := changed_cells(splat, values["splat"])].any(axis=1).all():
        raise InputError("splat: a cell's four channels must not all be 0")
    splat[painted] = _as_shares(splat[painted])
    if "splat2" not in written:  # or sand, mud or gravel would hide the paint
        sediments[painted & (values["water_kind"] == 0), :3] = 0
    overfull = sediments[..., :3].sum(axis=2) > 255
    sediments[overfull, :3] = _as_shares(sediments[overfull, :3])
    drawn = values["drawn"].copy()
    drawn[painted | changed_cells(sediments[..., :3], values["splat2"][..., :3]), PAINT] = MIXED
    return {"splat": splat, "splat2": sediments, "drawn": drawn, "material": top_materials(splat, sediments)}


def replanted(plants: Array, values: Values, species: Collection[Species]) -> Array:
    """The layer `plants` without the new ones that cannot stand where they were put."""
    if (highest := int(plants.max(initial=0))) > len(species):
        raise InputError(
            f"plants: must be 0, or 1 + an index into window.species, up to {len(species)} (got {highest})"
        )
    on_land = np.array([True, *(plant.form not in WATER_FORMS for plant in species)])
    has_room = (values["water_kind"] == 0) & (values["cave_mouth"] == 0) & (values["drawn"][..., BUILT] <= VERGE)
    return np.where((plants == 0) | (on_land[plants] & has_room), plants, values["plants"])
