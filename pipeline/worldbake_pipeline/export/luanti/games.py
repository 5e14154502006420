"""A Luanti game's mapping, and the rules for merging a user's with a built-in one."""

import functools
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from worldbake_pipeline.base.bundled import bundled_table
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.export.common.mappings import (
    PLACEHOLDER,
    Document,
    Words,
    built_in_mapping,
    host_blocks,
    merge_mapping,
    user_table,
)
from worldbake_pipeline.recipe.exports import Game
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.reading.world import World

# The built-in mapping for each game's id, and for each value of `base`.
BUILT_IN = {"minetest": "luanti", "minetest_game": "luanti", "mineclone2": "voxelibre", "voxelibre": "voxelibre"}
BUILT_IN |= {"mineclonia": "mineclonia"}
# A mapping with all of OWN_GROUND has its own ground and water. With all of OWN_WORLD it covers a bare world.
OWN_GROUND = {"stone", "dirt", "grass", "sand", "water"}
OWN_WORLD = OWN_GROUND | {"bedrock", "deepslate", "gravel", "mud", "snow"}
MINECLONE = ("mcl_", "mclx_", "vl_")  # how the mods of VoxeLibre and Mineclonia begin
SEA = "sea"  # a key of [blocks] that is not in the palette
# Stands for the flowing node of a liquid that the mapping does not list. The world's mod makes it an alias.
FLOWING_ALIAS = "worldbake:flowing_"

NODE = "air|[A-Za-z0-9_]+:[A-Za-z0-9_]+"
NodeName = Annotated[str, Field(pattern=f"^({NODE})$", max_length=200)]
NodeNames = Annotated[str, Field(pattern=r"^(air|[A-Za-z0-9_]+:[A-Za-z0-9_]*\*?[A-Za-z0-9_]*)$", max_length=200)]
NodeTemplate = Annotated[str, Field(pattern=f"^(air|[A-Za-z0-9_]+:([A-Za-z0-9_]|{PLACEHOLDER})+)$", max_length=200)]
Byte = Annotated[int, Field(ge=0, le=255)]
LootLine = tuple[NodeName, Annotated[float, Field(gt=0)], Annotated[int, Field(ge=1, le=99)]]  # item, weight and most


class Liquid(Settings):
    flowing: NodeName
    range: int = Field(8, ge=0, le=8)
    renewable: bool = True
    light: int = Field(0, ge=0, le=14)


class Floor(Settings):
    """The bottom of a game's world: the y of its bedrock, and the node under that."""

    y: int = Field(ge=-30000, le=0)
    void: NodeName


class Shade(Settings):
    """A plant that the game uproots in more than this `light` gets the `soil` that saves it, or becomes `instead`."""

    light: int = Field(ge=0, le=15)
    soil: NodeName = "air"
    instead: NodeName = "air"


class LuantiMapping(Settings):
    base: Game | None = None
    game: str = Field(pattern=r"^[A-Za-z0-9_.-]+$")
    clear: tuple[NodeNames, ...]
    shady: tuple[NodeNames, ...] = ()
    floodable: tuple[NodeNames, ...] = ()
    light: dict[NodeName, Annotated[int, Field(ge=0, le=14)]] = Field({})
    blocks: dict[str, NodeTemplate]
    words: Words = Field({})
    orientations: dict[str, Byte | tuple[Byte, Byte, Byte, Byte]] = Field({})
    liquids: dict[NodeName, Liquid]
    deep: dict[NodeName, NodeName] = Field({})
    ceilings: dict[NodeName, Annotated[int, Field(ge=-31000, le=31000)]] = Field({})
    floor: Floor | None = None
    shade: dict[NodeName, Shade] = Field({})
    rooted: dict[NodeNames, Byte] = Field({})
    crowns: dict[NodeName, tuple[NodeName, ...]] = Field({})
    param2: dict[NodeName, Byte | str] = Field({})
    tints: dict[str, dict[str, Byte]] = Field({})
    containers: tuple[NodeName, ...] = ()  # the nodes whose list `main` takes loot
    chest_slots: int = Field(32, ge=1, le=256)
    constructed: tuple[NodeName, ...] = ()  # the nodes that do not work until their `on_construct` has run
    loot: dict[str, Annotated[tuple[LootLine, ...], Field(max_length=256)]] = Field({})
    mobs: dict[str, NodeName] = Field({})
    biomes: dict[str, Annotated[str, Field(min_length=1, max_length=200)]] = Field({})
    mapgen: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_.]+$", max_length=200)], bool] = Field({})

    @field_validator("tints")
    @classmethod
    def _any_case(cls, tints: dict[str, dict[str, int]]) -> dict[str, dict[str, int]]:
        return {name: {biome.lower(): value for biome, value in tint.items()} for name, tint in tints.items()}

    @model_validator(mode="after")
    def _tints_exist(self) -> Self:
        for node, value in self.param2.items():
            if isinstance(value, str) and value not in self.tints:
                raise ValueError(f"param2.{node}: must be from 0 to 255, or name a table of [tints] (got {value})")
        return self


def _mods(nodes: list[object]) -> set[str]:
    return {str(node).partition(":")[0] for node in nodes} - {"air"}


def game_mapping(base: str | None, own: list[Document]) -> LuantiMapping:
    """Merge the user's documents over the built-in mapping for `base`, or else for their `game`.

    Without `base`, a mapping for some other game gets none of Minetest Game's plants, ores or biomes. If it has ground
    of its own, it gets no node of that game at all.
    """
    game = str(next((document["game"] for _, document in own if "game" in document), "minetest"))
    base = base or next((str(document["base"]) for _, document in own if "base" in document), None)
    origin, keys = built_in_mapping(BUILT_IN.get(base or game, "luanti"))
    blocks, unknown = user_table(own, "blocks"), game not in BUILT_IN
    disjoint = not _mods([*blocks.values()]) & _mods([*keys["blocks"].values()])
    standalone = blocks.keys() >= OWN_GROUND if unknown else disjoint and blocks.keys() >= OWN_WORLD
    if not base and (standalone or unknown):
        essential = {SEA, *(name for name, block in bundled_table("blocks").items() if "fallback" not in block)}
        kept = ["air"] if standalone else [name for name in keys["blocks"] if name in essential]
        keys = keys | {"blocks": {name: keys["blocks"][name] for name in kept}, "biomes": {}}
        keys |= {"loot": {}, "mobs": {}, "containers": [], "constructed": []}
    if "floor" in keys and "bedrock" in blocks and _mods([blocks["bedrock"]]) != _mods([keys["floor"]["void"]]):
        keys = {name: value for name, value in keys.items() if name != "floor"}  # it is another game's
    mapping = merge_mapping(LuantiMapping, (origin, keys), own)
    # A user's list adds to the built-in one, and a node that they list as shady is no longer clear.
    clear = (*mapping.clear, *(node for node in keys["clear"] if node not in mapping.shady))
    shady = (*mapping.shady, *keys["shady"])
    return mapping.model_copy(update={"clear": tuple(dict.fromkeys(clear)), "shady": tuple(dict.fromkeys(shady))})


@functools.cache
def _built_in_mods() -> set[str]:
    return _mods([node for host in BUILT_IN.values() for node in built_in_mapping(host)[1]["blocks"].values()])


def has_node(mapping: LuantiMapping, node: str) -> bool:
    """Whether a schematic's node may be in a game: it is no block of Minecraft, nor of another game that we know."""
    mod, own = node.partition(":")[0], _mods([*mapping.blocks.values()])
    if mod.startswith(MINECLONE):
        return any(other.startswith(MINECLONE) for other in own)
    return mod != "minecraft" and (mod in own or mod not in _built_in_mods())


def with_unlisted_liquids(mapping: LuantiMapping, world: World) -> LuantiMapping:
    """Add each node that only fluids map to and that `liquids` lacks, with Minetest Game's values for that fluid."""
    nodes, (_, usual) = host_blocks(world, mapping.blocks, SEA, words=mapping.words), built_in_mapping("luanti")
    fluids = [name.lower() for name, block in block_table(world.manifest).blocks.items() if block.kind == "fluid"]
    known = {node for name, node in nodes.items() if name not in (*fluids, SEA)} | {*mapping.clear, *mapping.shady}
    liquids = dict(mapping.liquids)
    known |= {liquid.flowing for liquid in liquids.values()}
    for name in (*fluids, SEA):  # the sea is last, since a node that it shares with the rivers must not renew
        if (node := nodes.get(name)) and node not in known and node not in liquids:
            values = usual["liquids"][usual["blocks"][name if name in ("molten", SEA) else "water"]]
            liquids[node] = Liquid.model_validate(values | {"flowing": f"{FLOWING_ALIAS}{len(liquids)}"})
    return mapping.model_copy(update={"liquids": liquids})
