"""What an update takes over from the earlier export, and what it may not change."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.validation import to_input_error
from worldbake_pipeline.export.common.context import SidecarFields
from worldbake_pipeline.export.common.sidecar import SIDECAR
from worldbake_pipeline.export.update.host import SavedMap
from worldbake_pipeline.grids.window import Window, enclosing
from worldbake_pipeline.recipe.exports import ExportOptions, Game, MappingSettings
from worldbake_pipeline.store.reading.coverage import as_option
from worldbake_pipeline.store.reading.world import World


class Origin(BaseModel):
    x: int
    y: int
    z: int


class RecordedMapping(BaseModel):
    base: Game | None = None
    changes: dict[str, Any] = {}


class BaseFacts(BaseModel):
    endless: bool
    mapping: RecordedMapping
    sea_level: int
    height: int  # the most voxels that any revision in it has had
    land: list[Window]


class Earlier(BaseModel):
    """The fields of a sidecar that an update reads. The first release wrote no `base`."""

    format: str
    revision: int
    window: Window
    origin: Origin
    game: str | None = None
    base: BaseFacts | None = None

    @classmethod
    def of(cls, out: Path, sidecar: SidecarFields, host: str) -> "Earlier":
        if sidecar.get("format") != host:
            raise InputError(f"{out}: is an export for {sidecar.get('format')}, and not for {host}")
        if sidecar.get("live"):
            raise InputError(f"{out}: is a live world, which updates itself while the game runs")
        try:
            return cls.model_validate(sidecar)
        except ValidationError as error:
            raise to_input_error(error, str(out / SIDECAR), cls) from None

    def settings(self, saved: SavedMap, given: ExportOptions, scratch: Path) -> tuple[ExportOptions, ExportOptions]:
        """The earlier export's settings, and the update's, which keeps its mapping unless it is `given` one."""
        endless = self.base.endless if self.base else saved.was_endless()
        if given.endless and not endless:
            raise InputError(f"endless: {saved.folder} was exported without it, and an update cannot change that")
        recorded = self.base.mapping if self.base else RecordedMapping(changes={"game": self.game} if self.game else {})
        (file := scratch / "mapping.json").write_text(json.dumps(recorded.changes), encoding="utf-8")
        mapping = MappingSettings(base=recorded.base, file=file if recorded.changes else None)
        new = given.model_copy(update={"endless": endless, "mapping": given.mapping or mapping})
        return new.model_copy(update={"mapping": mapping}) if self.base else new, new

    def check(self, out: Path, world: World, window: Window, sea_level: int) -> None:
        """Raise unless the world's window lies as the earlier export's did, and holds all of its land."""
        if world.sea_level != sea_level:
            raise InputError(
                f"sea_level: is {world.sea_level}, and was {sea_level} when {out} was exported. "
                f"An update cannot move the land up or down: bake with sea_level={sea_level}."
            )
        if self.window.clipped(world.manifest.window) != self.window:
            raise InputError(
                f"size: {world.path} is smaller than the window {as_option(self.window)} that {out} holds. "
                "An update cannot take land away."
            )
        if self.window.clipped(window) != self.window:
            raise InputError(
                f"window: an update cannot take land away, and {out} holds {as_option(self.window)}. "
                f"Give --window {as_option(enclosing([self.window, window]))}, or none."
            )
        land = self.base.land if self.base else [self.window]
        if missing := [part for part in land if not world.is_baked(*part)]:
            raise InputError(
                f"{world.path}: revision {world.revision} lacks land that {out} holds. "
                f"Bake it first: `worldbake grow {world.path} --area {as_option(enclosing(missing))}`."
            )
