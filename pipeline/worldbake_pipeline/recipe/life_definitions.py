"""What a block, a biome, a species and an ore are. The built-in ones are files in config/."""

import functools
import itertools
import math
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.recipe.fluid_definitions import Name

Kind = Literal["air", "ground", "ore", "wood", "leaves", "plant", "fluid", "built"]
Joining = Literal["fence", "wall", "pane"]  # the shapes that reach out to their neighbours
Fitting = Literal["door", "gate", "trapdoor", "ladder", "torch", "lantern", "chest", "bed", "carpet", "rail"]
Shape = Literal["cube", "cross", "flower", "glass", "slab", "stairs", Joining, Fitting]
BiomeSite = Literal["land", "marsh", "beach", "sea", "fresh_water"]
TreeForm = Literal["broadleaf", "spindle", "weeping", "conifer", "pine", "umbrella", "emergent", "palm", "bush"]
WaterForm = Literal["iceberg", "floe", "reef", "floating", "seaweed"]  # in the order in which they take cells
Form = Literal[TreeForm, "cactus", "boulder", "reed", "tuft", WaterForm]
TREE_FORMS, WATER_FORMS = get_args(TreeForm), get_args(WaterForm)
# The maximum radius of a tree and of a boulder, in blocks.
WIDEST_CROWN, WIDEST_BOULDER = 6, 2
MAX_STATES = 256  # of one block: the values of the layer `block_state`


def _in_order(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("the first number must not be above the second")
    return pair


InOrder = AfterValidator(_in_order)
Span = Annotated[tuple[float, float], InOrder]
Byte = Annotated[int, Field(ge=0, le=255)]
Colour = tuple[Byte, Byte, Byte]
Word = Annotated[str, Field(pattern="^[a-z0-9_]{1,64}$")]
Values = Annotated[tuple[Word, ...], Field(min_length=1, max_length=MAX_STATES)]
_PROPERTIES = r"(\[[a-z0-9_]+=[a-z0-9_]+(,[a-z0-9_]+=[a-z0-9_]+)*\])?"
BlockText = Annotated[str, Field(pattern=f"^[a-z0-9_]+{_PROPERTIES}$", max_length=200)]
NativeText = Annotated[str, Field(pattern=f"^[A-Za-z0-9_.-]+:[A-Za-z0-9_./-]+{_PROPERTIES}$", max_length=400)]
Blocks = Annotated[int, Field(ge=1, le=40)]
Radius = Annotated[float, Field(ge=0, le=WIDEST_CROWN)]
Depth = Annotated[float, Field(ge=-1, le=1)]


@functools.lru_cache(maxsize=512)
def _combinations(states: tuple[tuple[str, tuple[str, ...]], ...]) -> tuple[dict[str, str], ...]:
    return tuple(dict(zip(dict(states), values, strict=True)) for values in itertools.product(*dict(states).values()))


class Block(Settings):
    """One kind of voxel."""

    kind: Kind = Field("ground", description="What it is, for hosts and for `check`.")
    colour: Colour = Field((138, 136, 134), description="RGB, for pictures and the viewer.")
    fallback: Name | None = Field(None, description="The block that stands in where a host has no name for this one.")
    shape: Shape = Field("cube", description="How to draw it.")
    loose: bool = Field(False, description="Whether it lies on the ground, as a boulder does, and is no part of it.")
    aquatic: bool = Field(
        False, description="Whether it takes the place of water, as kelp and ice do. It is solid to the fluid rule."
    )
    light: int = Field(0, ge=0, le=15, description="The light that it gives.")
    states: dict[Name, Values] = Field(
        {}, max_length=8, description="The values of each property. The last property counts fastest in `block_state`."
    )
    colours: dict[Word, Colour] = Field(
        {}, max_length=MAX_STATES, description="In place of `colour`, by the value of its first property."
    )
    native: dict[NativeText, BlockText] = Field(
        {},
        max_length=MAX_STATES,
        description="In place of `states`: blocks of a game, each with the block that stands in for it elsewhere.",
    )

    @model_validator(mode="after")
    def _check_states(self) -> Self:
        if (count := math.prod(map(len, self.states.values()))) > MAX_STATES:
            raise ValueError(f"states: give {count:,} combinations, and the limit is {MAX_STATES}")
        if repeating := [name for name, values in self.states.items() if len(set(values)) < len(values)]:
            raise ValueError(f"states.{repeating[0]}: repeats a value")
        if self.aquatic and not (self.loose or self.kind == "plant"):
            raise ValueError("aquatic: only a plant or a loose block can be")
        if self.states and self.native:
            raise ValueError("native: a block has either this or states")
        return self

    @property
    def properties(self) -> tuple[dict[str, str], ...]:
        """Those of each state, by the values of `block_state`. They are shared: do not change them."""
        return _combinations(tuple(self.states.items())) * max(len(self.native), 1)

    @property
    def state_names(self) -> tuple[str, ...]:
        """As the manifest's `block_states` has them. A block with no variants has none."""
        if not self.states:
            return tuple(self.native)
        return tuple(",".join(map("=".join, properties.items())) for properties in self.properties)

    def colour_of(self, state: int) -> tuple[int, int, int]:
        return self.colours.get(next(iter(self.properties[state].values()), ""), self.colour)

    @property
    def is_passable(self) -> bool:
        """Whether a player gets through it, if need be by opening it."""
        thin = ("cross", "flower", "door", "gate", "ladder", "torch", "carpet", "rail")
        return self.kind in ("air", "fluid") or self.shape in thin

    @property
    def is_terrain(self) -> bool:
        """Whether it counts toward the `height` layer."""
        return self.kind in ("ground", "ore") and not self.loose

    @property
    def is_small_plant(self) -> bool:
        """Whether it is a tuft, a flower or a reed, which is no obstacle to a fluid or a ray."""
        return self.kind == "plant" and self.shape != "cube" and not self.aquatic


class Biome(Settings):
    """A cell takes the biome of its site whose temperature and moisture are nearest to its own."""

    site: BiomeSite = Field("land", description="Where it can lie.")
    temperature: float = Field(ge=-30, le=40, description="The year's mean, in °C.")
    moisture: float = Field(gt=0, le=10, description="Rain over what could evaporate: 0.1 is desert, and 1 forest.")
    turf: Name = Field("grass", description="The top block where the splat map has grass.")
    soil: Name = Field("dirt", description="The block under that.")
    rock: Name = Field("stone", description="The block of bare rock.")
    sand_block: Name = Field("sand", description="The block of sand.")
    sand: float = Field(0.0, ge=0, le=1, description="Share of its soil, or of a sea's floor, that sand covers.")
    mud: float = Field(0.0, ge=0, le=1, description="Share of its soil, or of a sea's floor, that mud covers.")
    gravel: float = Field(0.0, ge=0, le=1, description="Share of a sea's floor that gravel covers.")
    snow: float = Field(0.0, ge=0, le=1, description="Share of its soil that snow covers.")
    trees: float = Field(0.0, ge=0, le=1, description="Share of it that is wooded; the rest is clearings.")
    grass: float = Field(0.0, ge=0, le=1, description="Share of its open cells that have a small plant.")
    species: dict[Name, Annotated[float, Field(ge=0, le=1000)]] = Field(
        {},
        max_length=64,
        description="A weight for each species, against the others of its kind that a place suits. "
        "For one of the water: the share of the water that suits it which its beds cover.",
    )
    like: Name | None = Field(None, description="The biome that stands in where a host has no name for this one.")


class Species(Settings):
    """A tree, a small plant, a boulder, a reef or ice, and the places that suit it."""

    form: Form = Field(description="How it is built.")
    block: Name = Field(description="Its wood, or else its only block.")
    leaves: Name | None = Field(None, description="The leaves of a tree or a bush.")
    height: Annotated[tuple[Blocks, Blocks], InOrder] = Field((1, 1), description="Blocks, least and most.")
    radius: Annotated[tuple[Radius, Radius], InOrder] = Field((0, 0), description="Blocks, least and most.")
    slope: float = Field(38.0, ge=0, le=90, description="The steepest ground that it stands on, in degrees.")
    soil: Span = Field((0.25, 1.5), description="Metres of loose ground: under 0.15 is rock, and over 1.5 sand.")
    wetness: Span = Field((0.0, 1.0), description="From 0, far from fresh water, to 1, beside it.")
    temperature: Span = Field((-5.0, 40.0), description="°C. A tree's lower end is its tree line.")
    patches: bool = Field(False, description="Whether a tuft grows in drifts, and not evenly.")
    variants: tuple[Word, ...] = Field(
        (), max_length=12, description="Values of its block's first property, of which each plant takes one."
    )
    fruit: Name | None = Field(None, description="Hangs under a tree's leaves; or on its trunk, if it has a `facing`.")
    bed: Name | None = Field(None, description="The ground under a tuft, such as farmland.")
    cap: Name | None = Field(None, description="Grows on top of a reef.")
    depth: Span = Field((1.0, 2048.0), description="For a form of the water: blocks of water over the bed.")
    density: float = Field(1.0, ge=0, le=1, description="For a form of the water: the share of a bed that it fills.")

    @property
    def has_leaves(self) -> bool:
        return self.form in TREE_FORMS

    @property
    def is_instance(self) -> bool:
        """Whether an engine should place it as an object, and not as ground cover."""
        return self.form not in ("reed", "tuft", *WATER_FORMS)

    @property
    def is_aquatic(self) -> bool:
        """Whether its blocks take the place of water."""
        return self.form in WATER_FORMS and self.form != "floating"

    def takes(self, block: Block) -> bool:
        """Whether it can be made of a block."""
        kind = "wood" if self.has_leaves else "loose" if self.form == "boulder" else "plant"
        return block.aquatic == self.is_aquatic and (block.aquatic or ("loose" if block.loose else block.kind) == kind)

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if self.has_leaves != (self.leaves is not None):
            raise ValueError(f"leaves: the form {self.form} {'needs them' if self.has_leaves else 'has none'}")
        if self.has_leaves and (self.radius[0] < 1 or self.height[0] < 2):
            raise ValueError("a tree or a bush needs a radius of at least 1, and a height of at least 2")
        if self.form in ("reef", "floe", "iceberg") and self.radius[0] < 1:
            raise ValueError(f"radius: the form {self.form} needs one of at least 1")
        if self.form == "boulder" and self.radius[1] >= WIDEST_BOULDER + 0.5:
            raise ValueError(f"radius: a boulder's must be under {WIDEST_BOULDER + 0.5}")
        return self


class Ore(Settings):
    """Veins of an ore, or bodies of another rock."""

    block: Name = Field(description="The block that it is made of.")
    depth: Annotated[tuple[Depth, Depth], InOrder] = Field(
        description="Its band: 0 is the sea's level, 1 the floor of the world and −1 its top."
    )
    share: float = Field(ge=0, le=0.25, description="Of the rock in that band.")
    size: int = Field(8, ge=1, le=2000, description="Blocks in one vein.")
