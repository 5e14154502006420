"""Minecraft's block states in the merge rule's terms. A state is a name, and its properties in brackets."""

from worldbake_pipeline.export.minecraft.states import FLUIDS, States
from worldbake_pipeline.export.update.palette import (
    FLOW,
    LEAVES,
    MADE,
    SOURCE,
    WOOD,
    Drift,
    StatePalette,
    Traits,
    variant_kinds,
)
from worldbake_pipeline.store.reading.world import World


def block_palette(states: States, world: World) -> StatePalette:
    kinds = variant_kinds(world, (state and state.partition("[")[0] for state in states.of_variants))
    drift = Drift("minecraft", kinds | dict.fromkeys(FLUIDS, SOURCE))

    def describe(state: str) -> tuple[Traits, str]:
        name, _, properties = state.partition("[")
        traits = drift.traits(name)
        if name in FLUIDS and properties not in ("", "level=0]"):
            return traits._replace(kind=FLOW), state
        if traits.kind == LEAVES and "persistent=true" in properties:  # as a player's are
            return traits._replace(family=f"{name}[persistent]"), f"{name}[persistent]"
        is_turned = properties and traits.kind in (WOOD, MADE)
        return traits, f"{drift.name(name)}[{properties}" if is_turned else drift.name(name)

    return StatePalette(describe, states.blocks["air"], states.blocks["stone"])
