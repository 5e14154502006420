"""Block mappings: a host's file in config/mappings/, with a user's changes laid over it."""

from typing import Any, TypeVar

from pydantic import ValidationError

from worldbake_pipeline.base import documents
from worldbake_pipeline.base.bundled import CONFIG
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.faults import explain
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.recipe.exports import MappingSettings

Model = TypeVar("Model", bound=Settings)


def load_mapping(model: type[Model], host: str, changes: MappingSettings | None) -> Model:
    """Each table of a user's file replaces only the entries that it names."""
    layers: list[tuple[str, dict[str, Any]]] = []
    if changes and changes.file:
        if changes.file.suffix.lower() not in documents.SUFFIXES:
            raise InputError(f"{changes.file}: a mapping's name must end in one of {', '.join(documents.SUFFIXES)}")
        layers.append((str(changes.file), documents.read(changes.file)))
    if changes and changes.blocks:
        layers.append(("mapping", documents.tidy({"blocks": changes.blocks}, "mapping")))
    merged: dict[str, Any] = {}
    built_in = CONFIG / "mappings" / f"{host}.toml"
    for origin, document in [(str(built_in), documents.read(built_in)), *layers]:
        for key, value in document.items():
            tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = merged[key] | value if tables else value
        try:
            mapping = model.model_validate(merged)
        except ValidationError as error:
            raise explain(error, origin, model) from None
    return mapping
