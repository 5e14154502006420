"""Minecraft's block states in the merge rule's terms. A state is a name, and its properties in brackets."""

from worldbake_pipeline.export.minecraft.states import FLUIDS, States
from worldbake_pipeline.export.update.palette import FLOW, KINDS, LEAVES, SOURCE, Drift, StatePalette, Traits
from worldbake_pipeline.store.reading.world import World


def block_palette(states: States, world: World) -> StatePalette:
    # In reverse, so that a state has the kind of the block that names it, and not of one that falls back to it.
    named = ((states.blocks.get(name.lower()), kind) for name, kind in reversed(world.block_kinds.items()))
    kinds = {state.partition("[")[0]: KINDS[kind] for state, kind in named if state}
    drift = Drift("minecraft", kinds | dict.fromkeys(FLUIDS, SOURCE))

    def describe(state: str) -> tuple[Traits, str]:
        name, _, properties = state.partition("[")
        traits = drift.traits(name)
        if name in FLUIDS and properties not in ("", "level=0]"):
            return traits._replace(kind=FLOW), state
        if traits.kind == LEAVES and "persistent=true" in properties:  # as a player's are
            return traits._replace(family=f"{name}[persistent]"), f"{name}[persistent]"
        return traits, drift.name(name)

    return StatePalette(describe, states.blocks["air"], states.blocks["stone"])
