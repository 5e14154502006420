"""How a live world's cells become nodes. The export fixes it, and the mod sends it with each request."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.export.common.mappings import user_documents, user_table
from worldbake_pipeline.export.luanti.games import OWN_GROUND, LuantiMapping
from worldbake_pipeline.export.luanti.layout import WATER_LEVEL
from worldbake_pipeline.export.luanti.mapblocks import SIDE
from worldbake_pipeline.export.luanti.terrain import LuantiTerrain
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.exports import ExportOptions
from worldbake_pipeline.store.reading.world import World

TALLEST = 2048  # voxels, in any world
MAX_BIOMES = 255
Cell = Annotated[int, Field(ge=-(2**24), le=2**24)]
Side = Annotated[int, Field(ge=1, le=2**24)]


class LiveLayout(Settings):
    protocol: Literal[1] = 1
    window: tuple[Cell, Cell, Side, Side]
    origin: tuple[Cell, Annotated[int, Field(ge=-TALLEST, le=WATER_LEVEL)], Cell]
    mapping: LuantiMapping
    own_biomes: dict[str, str]  # the entries of the mapping's biomes that the user gave

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.origin[0] % SIDE or (self.origin[2] + 1) % SIDE:
            raise ValueError("origin: must be the corner of a mapblock")
        if missing := sorted(OWN_GROUND - self.mapping.blocks.keys()):
            raise ValueError(f"mapping.blocks: lacks {missing[0]}")
        if len(set(self.mapping.biomes.values())) > MAX_BIOMES:
            raise ValueError(f"mapping.biomes: has more than the limit of {MAX_BIOMES} names")
        return self

    @classmethod
    def of(cls, terrain: LuantiTerrain, settings: ExportOptions) -> Self:
        layout, own_biomes = terrain.layout, user_table(user_documents(settings.mapping), "biomes")
        return cls(window=layout.window, origin=layout.origin, mapping=terrain.mapping, own_biomes=own_biomes)

    def terrain(self, world: World) -> LuantiTerrain:
        own = [("layout", {"biomes": self.own_biomes})]
        return LuantiTerrain(world, Window(*self.window), self.mapping, own, origin=self.origin)
