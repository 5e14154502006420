"""Finding the steps that packages offer, and placing users' steps in a region's table."""

import re
from collections.abc import Iterable, Sequence
from importlib import metadata

from worldbake_pipeline.bake.steps.spec import STRATA, StepTable, value_name, with_painters
from worldbake_pipeline.bake.steps.table import REGION_STEPS
from worldbake_pipeline.bake.steps.user_inputs import WATER, WATER_READS, ZONE, ZONE_READS
from worldbake_pipeline.bake.steps.user_step import Step, places_voxels, step_error, to_step_spec
from worldbake_pipeline.bake.steps.user_surface import SPLATS
from worldbake_pipeline.bake.steps.user_voxels import TOPS, VOXELS_KEY
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.validation import suggest_name
from worldbake_pipeline.store.format.layers import EDIT_LAYERS, LAYERS, MAPS, Layer

ENTRY_POINT_GROUP = "worldbake.steps"
# Without `after`, a step follows this one.
DEFAULT_AFTER = "plants"
# Each of these steps completes the one before it, so no user's step goes between them.
INSEPARABLE_STEPS = ("reshape", "level")
# The built-in layers that may be rewritten, each between two steps. A later change of height could make water leak.
REWRITABLE = {
    "height": ("erode", "fit_to_water"),
    **dict.fromkeys((*SPLATS, "vegetation"), ("materials", STRATA)),
    "plants": ("plants", "foliage"),
}
MAX_LAYERS, MAX_CHANNELS = 64, 4
LAYER_DTYPES = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "float32")
# Groups in a region's file or an HDF5 export, and tiles that are drawn from layers.
RESERVED_NAMES = (
    *EDIT_LAYERS,
    "hashes",
    "overviews",
    "rivers",
    "lakes",
    "deltas",
    "files",
    "manifest",
    "relief",
    "terrarium",
)


def installed_steps(names: Sequence[str]) -> list[Step]:
    """Load the steps of the named entry points. Each entry point is a `Step` or a list of them."""
    offered, steps = metadata.entry_points(group=ENTRY_POINT_GROUP) if names else metadata.EntryPoints(()), []
    for name in names:
        if name not in offered.names:
            no_steps = f"None offers the entry point group {ENTRY_POINT_GROUP}."
            hint = suggest_name(name, sorted(offered.names)) if offered else no_steps
            raise InputError(f"steps: no installed package offers {name}. {hint}")
        try:
            found = offered[name].load()
        except Exception as error:
            raise InputError(f"steps: {name} cannot be loaded: {type(error).__name__}: {error}") from error
        listed = list(found) if isinstance(found, list | tuple) else [found]
        if not all(isinstance(step, Step) for step in listed):
            raise InputError(f"steps: {name}: {offered[name].value} is not a worldbake.Step, or a list of them")
        steps += listed
    return steps


def _check_new_layer(step: Step, layer: Layer, taken: Iterable[str]) -> None:
    if not isinstance(layer.name, str) or not re.fullmatch("[a-z][a-z0-9_]{0,63}", layer.name):
        raise step_error(
            step, f"writes: a layer's name is a lower-case letter, then letters, digits or _ (got {layer.name!r})"
        )
    for wrong, cause in (
        (layer.name in taken, "that name is taken"),
        (layer.dtype not in LAYER_DTYPES, f"dtype: must be one of {', '.join(LAYER_DTYPES)} (got {layer.dtype})"),
        (not isinstance(layer.meaning, str), "meaning: must be text"),
        (layer.channels not in (0, 2, 3, MAX_CHANNELS), f"channels: must be unset, or 2 to 4 (got {layer.channels})"),
        (layer.voxels, 'a layer of your own is a map. To place blocks, write "voxels".'),
        (layer.reduction not in ("mean", "sample"), f"reduction: must be mean or sample (got {layer.reduction})"),
    ):
        if wrong:
            raise step_error(step, f"writes: {layer.name}: {cause}")


def _index_after(table: StepTable, after: str) -> int:
    """The index just after a step, and after any users' steps already inserted there."""
    names, built_in = [spec.name for spec in table], {spec.name for spec in REGION_STEPS}
    index = names.index(after) + 1
    while index < len(names) and (names[index] not in built_in or names[index] in INSEPARABLE_STEPS):
        index += 1
    return index


def _insertion_index(table: StepTable, step: Step) -> int:
    names = [spec.name for spec in table]
    if step.name in names:
        raise step_error(step, "another step has that name")
    if (after := step.after or DEFAULT_AFTER) not in names:
        raise step_error(step, f"after: no step before it is called {after}. {suggest_name(str(after), names)}")
    index, written = _index_after(table, after), [one if isinstance(one, str) else one.name for one in step.writes]
    if not step.after and any(name in written for name in (*SPLATS, "vegetation")) and not places_voxels(step):
        # It goes before the plants, so that they follow it, unless it needs something that is made later.
        early, touched = _index_after(table, "materials"), {*step.reads, *map(value_name, (*step.reads, *written))}
        index = index if any(touched & {*spec.outputs} for spec in table[early:index]) else early
    return min(index, names.index(STRATA)) if places_voxels(step) else index


def _values_read(step: Step, earlier: StepTable, available: list[str]) -> list[str]:
    """The table's values that a step needs for its `reads`. `available` are the layers of the `earlier` steps."""
    tops = [name for name in TOPS if name not in available and any(name in spec.outputs for spec in earlier)]
    values = []
    for name in step.reads:
        if name in available or name in tops:
            values.append(name if name in tops else value_name(name))
        elif name in WATER or name.startswith(ZONE):
            values += (WATER_READS if name in WATER else ZONE_READS).split()
        else:
            hint = f'For a zone, read "{ZONE}NAME".' if "zone" in name else suggest_name(name, available + tops)
            raise step_error(step, f"reads: no step before it makes a layer called {name}. {hint}")
    return values


def _refuse_rewriting(step: Step, name: str, earlier: StepTable) -> None:
    """Raise unless a built-in layer can be rewritten after these steps."""
    if name not in REWRITABLE:
        raise step_error(step, f"writes: {name}: of the built-in layers, a step may rewrite {', '.join(REWRITABLE)}")
    (first, last), names = REWRITABLE[name], [spec.name for spec in earlier]
    if first not in names or last in names:
        raise step_error(
            step, f'writes: {name}: can be rewritten only between {first} and {last}. Set after="{first}".'
        )


def build_table(steps: Iterable[Step]) -> tuple[StepTable, dict[str, Layer]]:
    """The region table with users' steps inserted, and all the layers that it stores."""
    table, layers = REGION_STEPS, dict(LAYERS)
    for step in steps:
        if not isinstance(step, Step):
            raise InputError(f"steps: must be a list of worldbake.Step (got {step!r:.60})")
        index = _insertion_index(table, step)
        available = [name for name in layers if any(value_name(name) in spec.outputs for spec in table[:index])]
        reads = _values_read(step, table[:index], available)
        written = []
        for entry in (entry for entry in step.writes if entry != VOXELS_KEY):
            name = entry if isinstance(entry, str) else entry.name
            if name in MAPS:
                _refuse_rewriting(step, name, table[:index])
            elif name not in available:
                if not isinstance(entry, Layer):
                    raise step_error(step, f"writes: {name} is a new layer, so it needs Layer(name, dtype, meaning)")
                _check_new_layer(step, entry, {*RESERVED_NAMES, *layers})
                layers[name] = entry
            layer = layers[name]
            if isinstance(entry, Layer) and (entry.dtype, entry.channels) != (layer.dtype, layer.channels):
                raise step_error(step, f"writes: {name} is there already, as {layer.dtype}")
            written.append(layer)
        if len(layers) > MAX_LAYERS:
            raise step_error(step, f"writes: a world holds at most {MAX_LAYERS} layers")
        table = (*table[:index], to_step_spec(step, reads, written), *table[index:])
    return with_painters(table), layers
