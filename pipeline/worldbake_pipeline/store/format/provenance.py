"""What made a world, as its manifest records it. Nothing here holds a path of the machine that baked it."""

from pydantic import BaseModel, ConfigDict, field_validator

from worldbake_pipeline.store.files import StoredFile


class InputFile(StoredFile):
    """The world's copy of a file that its recipe names."""

    name: str  # a reader may take the format, the scale or the position from it

    @field_validator("name")
    @classmethod
    def _relative(cls, name: str) -> str:
        return cls._inside(name)


class Provenance(BaseModel):
    """No field has a default: a release that lacks this model must compute the same fingerprint of the manifest."""

    model_config = ConfigDict(frozen=True, extra="allow")

    versions: dict[str, str]  # of worldbake and its libraries, and the processor's family
    steps: dict[str, str]  # the key of each user's step, by name
    inputs: dict[str, tuple[InputFile, ...]]  # by the recipe's dotted key: the file, and then its sidecars
    regions: dict[str, str]  # by X_Z: a hash of the region's values as baked, before any settling, edit or spell
    ground: str  # a hash of the first `regions` and the rivers, which identifies the bake however it grows
