"""Map our biomes to a host's, one for each 4 × 4 columns."""

from collections.abc import Mapping

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.validation import suggest_name
from worldbake_pipeline.export.common.mappings import Document, user_table
from worldbake_pipeline.export.common.surface import material_weights
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.drawn import MATERIALS
from worldbake_pipeline.recipe.life import LifeSettings
from worldbake_pipeline.store.reading.life import world_life
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.terrain.hydrology.water_kinds import LAKE, RIVER, SEA

BIOME_CELLS = 4
WATERS = {SEA: "sea", LAKE: "lake", RIVER: "river"}
# A cell's cover is its kind of water, or else its main material.
COVERS = (*MATERIALS, *WATERS.values())


def _fallback_chain(life: LifeSettings, name: str) -> list[str]:
    """A biome, followed by its `like` fallbacks in order."""
    chain = [name]
    while (like := life.biomes[chain[-1]].like) and like not in chain:
        chain.append(like)
    return chain


class HostBiomes:
    """`table` maps our biomes and covers to the host's names. `own` is the user's mapping documents.

    A user's entry wins over a built-in one. After that a biome wins over a cover.
    """

    def __init__(self, world: World, table: Mapping[str, str], own: list[Document]) -> None:
        self._world, life, chosen = world, world_life(world.manifest), user_table(own, "biomes")
        for origin, document in own:
            for key in document.get("biomes", ()):
                if key not in (known := dict.fromkeys((*life.biomes, *COVERS))):
                    raise InputError(
                        f"{origin}: biomes.{key}: is neither a biome nor a cover. {suggest_name(key, known)}"
                    )
        self.names = ["", *dict.fromkeys(table.values())]  # the first is for a place that has no entry

        def index(keys: list[str]) -> int:
            keys = sorted(keys, key=lambda key: key in COVERS and key != keys[-1])  # the biome `river` has lakes too
            found = [key for key in keys if key in chosen] or [key for key in keys if key in table]
            return self.names.index(table[found[0]]) if found else 0

        chains = [_fallback_chain(life, name) for name in world.biomes] or [[]]
        self._table = np.array([[index([*chain, cover]) for cover in COVERS] for chain in chains], np.uint8)

    def read(self, window: Window) -> Array:
        """Uint8 [z, x] over `window.reduced(BIOME_CELLS)`: an index into `names`."""

        def layer(name: str) -> Array:
            return self._world.read(name, *window, step=BIOME_CELLS)

        kind, covers = layer("water_kind"), material_weights(layer("splat"), layer("splat2")).argmax(0)
        for value, name in WATERS.items():
            covers[kind == value] = COVERS.index(name)
        return self._table[layer("biome") if self._world.biomes else 0, covers]
