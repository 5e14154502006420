"""What a fluid is: its flow, its reactions, and what a host needs to draw it and to swim in it."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, field_validator, model_validator

from worldbake_pipeline.base.settings import CaseInsensitive, Settings

NAME = "[a-z][a-z0-9_]{0,63}"
Name = Annotated[str, Field(pattern=f"^{NAME}$"), CaseInsensitive]
# The name of a fluid, or of a block that one brings. A host's mod may put it in a namespace, as in mymod:acid.
QUALIFIED_NAME = f"([a-z0-9_][a-z0-9_-]{{0,63}}:)?{NAME}"
QualifiedName = Annotated[str, Field(pattern=f"^{QUALIFIED_NAME}$"), CaseInsensitive]
Share = Annotated[float, Field(ge=0, le=1)]
Colour = tuple[Share, Share, Share]
Light = Annotated[int, Field(ge=0, le=15)]
Absorption = Annotated[float, Field(ge=0, le=16)]
Condition = Literal["any", "source", "flowing", "falling"]

MAX_ID_BYTES = 128


def parse_bool(value: Any) -> bool | None:
    """Parse a boolean, also from the text that `--set` gives. None for anything else."""
    try:
        return TypeAdapter(bool).validate_python(value) if isinstance(value, bool | str) else None
    except ValidationError:
        return None


class FlowSettings(Settings):
    """How a fluid moves."""

    interval: int = Field(10, ge=1, le=1200, description="Ticks between its steps, at 40 ticks a second.")
    loss: int = Field(1, ge=1, le=7, description="Levels lost with each cell sideways.")
    max_loss: int = Field(7, ge=0, le=7, description="Flow ends where it has lost more levels than this.")
    renewal: int | None = Field(
        None, ge=1, le=4, description="Sources beside a supported cell that make it a source. Unset: never."
    )


class Reaction(Settings):
    """What a cell of this fluid becomes when it shares a face with another fluid."""

    model_config = ConfigDict(serialize_by_alias=True)

    id: str = Field(description="Unique in its fluid; 1 to 128 bytes of UTF-8.")
    other: QualifiedName = Field(alias="with", description="The other fluid.")
    result: QualifiedName = Field(description="An ordinary block, or air.")
    self_state: Condition = Field("any", description="Flowing includes falling.")
    other_state: Condition = Field("any", description="Flowing includes falling.")
    priority: int = Field(0, ge=-32768, le=32767, description="The highest wins.")

    @field_validator("id")
    @classmethod
    def _check_id_length(cls, text: str) -> str:
        if not 1 <= len(text.encode()) <= MAX_ID_BYTES:
            raise ValueError(f"must be 1 to {MAX_ID_BYTES} bytes of UTF-8")
        return text


class Appearance(Settings):
    """How a host should draw a fluid."""

    tint: Colour = Field((1.0, 1.0, 1.0), description="RGB that multiplies the textures.")
    opacity: Share = Field(0.7, description="Of the surface.")
    animation_speed: int = Field(100, ge=0, le=1000, description="Percent. At 100 a loop takes 4 s; 0 freezes it.")
    depth_tint: Colour = Field((0.05, 0.2, 0.35), description="RGB of deep fluid, seen from above.")
    reflectivity: Share = Field(0.0, description="Of the surface.")
    emission: tuple[Light, Light, Light] = Field((0, 0, 0), description="RGB light that a cell gives, each 0 to 15.")
    attenuation: Light = Field(1, description="Levels of light lost in each cell.")


class Image(Settings):
    """A picture, or a vertical strip of square frames. Give `file`; loading fills in the rest."""

    file: str | None = Field(None, description="A PNG, JPEG, WebP, GIF or BMP file.")
    bundled: Name | None = Field(None, description="In place of `file`: the name of an image in config/fluids.")
    digest: str | None = Field(None, pattern="^[0-9a-f]{64}$", description="The SHA-256 of its bytes.")
    problem: str | None = Field(None, max_length=1000, description="Why a placeholder stands in for it.")

    @model_validator(mode="after")
    def _one_origin(self) -> "Image":
        if sum(origin is not None for origin in (self.file, self.bundled, self.problem)) > 1:
            raise ValueError("takes only one of file and bundled")
        if not (self.file or self.bundled or self.problem or self.digest):
            raise ValueError("needs a file")
        return self


class Textures(Settings):
    """One image serves for both where the other is unset. With neither, the fluid is plain white under its tint."""

    still: Image | None = None
    flowing: Image | None = None


class Underwater(Settings):
    """The view from inside a fluid."""

    absorption: tuple[Absorption, Absorption, Absorption] = Field((0.12, 0.065, 0.035), description="RGB, per block.")
    scatter: Colour = Field((0.025, 0.14, 0.18), description="RGB that distance fades to.")


class Movement(Settings):
    """How a fluid acts on a body in it."""

    swim_speed: float = Field(2.0, ge=0, le=100, description="Blocks a second.")
    drag: float = Field(2.0, ge=0, le=100, description="Rate at which speed decays, per second.")
    current_strength: float = Field(1.0, ge=0, le=100, description="Blocks a second that its current adds.")


class Fluid(Settings):
    """A fluid's definition. Its name is its key in `fluids.definitions`, or its file's name in config/fluids."""

    flow: FlowSettings = FlowSettings()
    reactions: tuple[Reaction, ...] = Field((), max_length=64)
    blocks: tuple[QualifiedName, ...] = Field(
        (), max_length=64, description="Ordinary blocks that its reactions leave and the default palette lacks."
    )
    appearance: Appearance = Appearance()
    textures: Textures = Textures()
    underwater: Underwater | None = Field(
        Underwater(), description="The view from inside it. `false` or null turns that off."
    )
    movement: Movement = Movement()

    @model_validator(mode="before")
    @classmethod
    def _refuse_solid(cls, data: Any) -> Any:
        if isinstance(data, dict) and "solid" in data:
            raise ValueError("solid: a fluid is never solid; remove this field")
        return data

    @field_validator("underwater", mode="before", json_schema_input_type=Underwater | bool | None)
    @classmethod
    def _accept_bool(cls, value: Any) -> Any:
        return {True: {}, False: None, None: value}[parse_bool(value)]

    @field_validator("reactions")
    @classmethod
    def _unique_ids(cls, reactions: tuple[Reaction, ...]) -> tuple[Reaction, ...]:
        ids = [reaction.id for reaction in reactions]
        if repeated := sorted({name for name in ids if ids.count(name) > 1}):
            raise ValueError(f"the id {repeated[0]!r} is used twice")
        return tuple(sorted(reactions, key=lambda reaction: reaction.id))

    @field_validator("blocks")
    @classmethod
    def _sort_blocks(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted(set(names)))

    def portable(self) -> dict[str, Any]:
        """The definition as JSON, with each image as its hash alone, so that no machine's paths are in it."""
        document = self.model_dump(mode="json")
        for role, image in document["textures"].items():
            if image:
                document["textures"][role] = {"digest": image["digest"]} if image["digest"] else {"problem": "missing"}
        return document
