"""The keys of a recipe, with their defaults and bounds. The reference page is generated from them."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, field_validator, model_validator

from worldbake_pipeline.base.bundled import bundled_table, default_palette
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.recipe.exports import Exports
from worldbake_pipeline.recipe.features.built import Zone
from worldbake_pipeline.recipe.features.drawn import MAX_FEATURES, DrawnFeature, Landform, Ring
from worldbake_pipeline.recipe.features.files import Map
from worldbake_pipeline.recipe.features.kinds import FeatureEntry
from worldbake_pipeline.recipe.features.landforms import Plateau
from worldbake_pipeline.recipe.fluids import FluidSettings
from worldbake_pipeline.recipe.host_sizes import LARGEST_SIDE, resolve_host_size
from worldbake_pipeline.recipe.land import ClimateSettings, GeologySettings, GroundSettings, MaskSettings
from worldbake_pipeline.recipe.landscape import LandscapeSettings, implied_defaults
from worldbake_pipeline.recipe.life import LifeSettings, built_in_life
from worldbake_pipeline.recipe.places import Area, Spawn
from worldbake_pipeline.recipe.read_options import Increasing, both_sides
from worldbake_pipeline.recipe.towns import TownSettings, wild
from worldbake_pipeline.recipe.water import DeltaSettings, LakeSettings, RiverSettings, WeatherSettings
from worldbake_pipeline.voxels.blocks import MAX_PALETTE

SMALLEST_SIDE = 16
BAKED_BLOCKS = ("air", "bedrock", "deepslate", "stone", "dirt", "grass", "sand", "gravel", "mud", "snow", "water")


STEP_NAME = "[A-Za-z0-9_.-]{1,64}"
Side = Annotated[int, Field(ge=SMALLEST_SIDE, le=LARGEST_SIDE)]
Range = Annotated[tuple[float, float], Increasing]
Kind = TypeVar("Kind", bound=DrawnFeature)


class DetailSettings(Settings):
    """What each region adds to the landscape."""

    noise: float = Field(1.0, ge=0, le=10, description="Strength of the roughness added before erosion.")
    limit: float = Field(
        5.0, ge=0, le=64, description="The most that noise and erosion may move the ground, in cell sizes."
    )


class DropletSettings(Settings):
    """Rain that cuts gullies and lays down fans."""

    density: float = Field(0.375, ge=0, le=8, description="Droplets for each cell.")
    capacity: float = Field(1.0, ge=0, le=32, description="How much sediment a droplet can carry.")
    erosion: float = Field(0.04, ge=0, le=1, description="Share of its spare capacity that it takes each step.")
    deposition: float = Field(0.3, ge=0, le=1, description="Share of its excess that it drops each step.")
    inertia: float = Field(0.45, ge=0, lt=1, description="How much of its direction it keeps each step.")


class ThermalSettings(Settings):
    """Loose ground sliding off steep slopes."""

    iterations: int = Field(4, ge=0, le=32, description="Steps. Each widens a region's halo by a cell.")
    angle: float = Field(56.0, gt=0, lt=90, description="The steepest stable slope, in degrees.")


class SplatRule(Settings):
    """Where one material lies. Its weight is 1 inside both ranges and fades outside them."""

    height: Range = Field((0.0, 1.0), description="Range of height; in a bake, see `splat.follows`.")
    slope: Range = Field((0.0, 1.0), description="Range of 1 − normal.y: 0 is flat, 0.29 is 45°.")
    sharpness: float = Field(2.0, gt=0, le=64, description="How quickly the weight fades.")


# The rules' defaults where they follow plain height.
HEIGHT_RULES = {
    "grass": {"height": (0, 0.45), "slope": (0, 0.3), "sharpness": 4},
    "dirt": {"height": (0.3, 0.65), "slope": (0, 0.6), "sharpness": 2},
    "rock": {"height": (0, 1), "slope": (0.25, 1), "sharpness": 3},
    "snow": {"height": (0.7, 1), "slope": (0, 0.35), "sharpness": 4},
}


class SplatSettings(Settings):
    """One rule for each channel of the splat map."""

    follows: Literal["climate", "height"] = Field(
        "climate",
        description="What a rule's `height` is. By climate, 0 is 16 °C and 1 is −14 °C. By height, 0 is the lowest "
        "land and 1 the peak. Unset: height, if any rule gives one.",
    )
    grass: SplatRule = SplatRule(height=(0, 0.58), slope=(0, 0.31), sharpness=3)
    dirt: SplatRule = SplatRule(height=(0.62, 0.66), slope=(0, 0.32), sharpness=1)
    rock: SplatRule = SplatRule(height=(0, 1), slope=(0.36, 1), sharpness=3)
    snow: SplatRule = SplatRule(height=(0.7, 1.1), slope=(0, 0.42), sharpness=2)

    @model_validator(mode="before")
    @classmethod
    def _fill_rule_defaults(cls, data: Any) -> Any:
        """Setting one key of a rule leaves that channel's other defaults."""
        if not isinstance(data, dict):
            return data
        rules = {name: data.get(name, {}) for name in HEIGHT_RULES}
        has_height = any(
            isinstance(rule, SplatRule) or (isinstance(rule, dict) and "height" in rule) for rule in rules.values()
        )
        follows = data.get("follows", "height" if has_height else "climate")
        by_height = str(follows).strip().lower() == "height"
        for name, rule in rules.items():
            if isinstance(rule, dict):
                rules[name] = (HEIGHT_RULES[name] if by_height else cls.model_fields[name].default.model_dump()) | rule
        return data | rules | {"follows": follows}

    @property
    def rules(self) -> tuple[SplatRule, ...]:
        return self.grass, self.dirt, self.rock, self.snow


class VoxelSettings(Settings):
    """The block world."""

    height: int = Field(
        256,
        ge=32,
        le=2048,
        multiple_of=32,
        description="Blocks from bedrock to the sky. Unset: 256, or more for the peaks of a world over 2048².",
    )
    soil: int = Field(4, ge=0, le=32, description="Blocks of dirt, sand or gravel for each metre of `sediment`.")
    bare: bool = Field(False, description="Whether to leave out plants, caves and ores.")
    palette: tuple[str, ...] = Field(
        default_factory=default_palette,
        max_length=MAX_PALETTE,
        description="Block names in the order of their values: air first, and the first eleven of the default. "
        "Any other block that the world needs is added at the end.",
    )

    @field_validator("palette")
    @classmethod
    def _check_palette(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if missing := [name for name in BAKED_BLOCKS if name not in names]:
            raise ValueError(f"lacks {', '.join(missing)}")
        if names[0] != "air":
            raise ValueError("must start with air")
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"repeats {', '.join(repeated)}")
        return names


DrawnProvince = tuple[str, Ring, tuple[Ring, ...]]  # a row of provinces.toml, an outline and its holes


class Recipe(Settings):
    """Everything that determines a world."""

    seed: int = Field(1, ge=0, le=2**64 - 1, description="Decides everything random.")
    size: tuple[Side, Side] | None = Field(
        None,
        description="Cells: one number or [x, z], from 16 to 131,072; or a host, as in unreal or unity:4000. "
        "Unset: 2048, or the file's own.",
    )
    cell_size: float | None = Field(
        None, ge=0.001, le=100_000, description="Metres across a cell. Unset: 1, or the file's own."
    )
    region_size: int = Field(
        1024, ge=256, le=8192, multiple_of=256, description="Cells across a region file. It changes no cell."
    )
    area: Area | None = Field(
        None,
        description="The part to bake now: all, the land around the spawn, or [x, z, width, depth]. The rest can be "
        "grown later. It changes no cell. Unset: all.",
    )
    spawn: Spawn | None = Field(
        None,
        description="Where players start: [x, z], or the name of a site. "
        "Unset: the first site, or else green lowland by a river.",
    )
    sea_level: int = Field(46, ge=4, description="The y of the top block of ground or water at the datum.")
    datum: float | None = Field(
        None, ge=-1e6, le=1e6, description="Metres at `sea_level`. Unset: 0 with a sea, or else the lowest ground."
    )
    block_height: float | None = Field(
        None,
        ge=0.001,
        le=100_000,
        description="Metres per block. Unset: the cell size; less where a real place would be under 24 blocks high; "
        "or the least that fits.",
    )
    landscape: LandscapeSettings = LandscapeSettings()
    geology: GeologySettings = GeologySettings()
    climate: ClimateSettings = ClimateSettings()
    masks: MaskSettings = MaskSettings()
    features: tuple[FeatureEntry, ...] = Field((), max_length=MAX_FEATURES, description="What is drawn on the map.")
    drawn_size: tuple[Side, Side] | None = Field(
        None, description="The size of the map that `features` were drawn on. They are scaled from it to `size`."
    )
    drawn_cell_size: float | None = Field(
        None,
        ge=0.001,
        le=100_000,
        exclude=True,  # loading applies it
        description="The cell size of that map. Heights are scaled as its metres are. Unset: `cell_size`.",
    )
    ground: GroundSettings = GroundSettings()
    detail: DetailSettings = DetailSettings()
    droplets: DropletSettings = DropletSettings()
    thermal: ThermalSettings = ThermalSettings()
    rivers: RiverSettings = RiverSettings()
    lakes: LakeSettings = LakeSettings()
    deltas: DeltaSettings = DeltaSettings()
    weather: WeatherSettings = WeatherSettings()
    splat: SplatSettings = SplatSettings()
    voxels: VoxelSettings = VoxelSettings()
    life: LifeSettings = Field(default_factory=built_in_life)
    towns: TownSettings = Field(default_factory=wild)
    fluids: FluidSettings = FluidSettings()
    steps: tuple[Annotated[str, Field(pattern=f"^{STEP_NAME}$")], ...] = Field(
        (), max_length=32, description="Steps that installed packages offer, by their names. They run in this order."
    )
    exports: Exports = Field((), description="Exports to write into the world's folder after each bake.")

    @model_validator(mode="before")
    @classmethod
    def _implied_defaults(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        implied = implied_defaults(data.get("landscape")).items()
        return data | {
            name: keys | data.get(name, {}) for name, keys in implied if isinstance(data.get(name, {}), dict)
        }

    @field_validator("steps", mode="before")
    @classmethod
    def _split_steps(cls, names: Any) -> Any:
        """`--set steps=drifts,ruins` is text."""
        return names.replace(",", " ").split() if isinstance(names, str) else names

    @field_validator("towns", mode="before")
    @classmethod
    def _towns_as_switch(cls, towns: Any) -> Any:
        return {"enabled": towns} if isinstance(towns, bool | str) else towns

    @field_validator("size", "drawn_size", mode="before")
    @classmethod
    def _both_sides(cls, size: Any) -> Any:
        return both_sides(resolve_host_size(size))

    @model_validator(mode="after")
    def _sea_fits(self) -> "Recipe":
        if self.sea_level > self.voxels.height - 4:
            raise ValueError(f"sea_level: must be at most {self.voxels.height - 4}, four below voxels.height")
        return self

    @model_validator(mode="after")
    def _towns_have_their_blocks(self) -> "Recipe":
        self.towns.check_blocks(self.life.blocks)
        return self

    def drawn(self, kind: type[Kind]) -> list[Kind]:
        """The features of one kind, in order. Of a kind of landform, those in `reshaping` are left out."""
        found = (one for one in self.features if isinstance(one, kind))
        return [one for one in found if kind is DrawnFeature or not one.reshapes]

    @property
    def shaping(self) -> list[dict[str, Any]]:
        """The keys that act before erosion, of each feature that has any."""
        return [
            one.model_dump(include={"outline", "holes", "land"})
            if isinstance(one, Zone)
            else one.model_dump(exclude={"name"})
            for one in self.drawn(DrawnFeature)
            if one.shapes or isinstance(one, Map)
        ]

    @property
    def has_only_drawn_lakes(self) -> bool:
        """A sketch has no others, unless it asks for them."""
        return bool(self.landscape.generated and self.shaping and not self.lakes.count)

    @property
    def drawn_provinces(self) -> tuple[DrawnProvince, ...]:
        """Where a zone's kind of land, or a plateau, decides the rock."""
        kinds = bundled_table("landforms")
        zones = [(kinds[zone.land]["province"], zone) for zone in self.drawn(Zone) if zone.land]
        areas = (*zones, *(("tableland", plateau) for plateau in self.drawn(Plateau)))
        return tuple((province, area.outline or (), area.holes) for province, area in areas)

    @property
    def fixed_features(self) -> list[tuple[int, DrawnFeature]]:
        """All but those in `reshaping`, each with its index."""
        return [(at, one) for at, one in enumerate(self.features) if isinstance(one, DrawnFeature) and not one.reshapes]

    @property
    def reshaping(self) -> list[Landform]:
        """The landforms with `local = true`, in order."""
        return [one for one in self.features if isinstance(one, Landform) and one.local]


class SizedRecipe(Recipe):
    """A recipe whose size and cell size are settled. Plans and manifests hold this kind."""

    size: tuple[Side, Side]
    cell_size: float = Field(ge=0.001, le=100_000)
