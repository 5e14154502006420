"""What FastAPI cannot derive from the routes: summaries, security, errors, and the types of plain JSON fields."""

import re
from typing import Any

from worldbake_api.problems import MEDIA_TYPE, Problem
from worldbake_api.public_routes import is_public
from worldbake_api.schemas.jobs import JOB_MODELS
from worldbake_flows.kinds import kinds
from worldbake_pipeline.recipe.model import Recipe

Schema = dict[str, Any]
REF = "#/components/schemas/{model}"


def _ref(name: str) -> Schema:
    return {"$ref": REF.format(model=name)}


def _recipe_schemas() -> dict[str, Schema]:
    """`Recipe` and its sections, without defaults: a generated client would send those, and override the preset."""
    recipe: Schema = Recipe.model_json_schema(ref_template=REF) | {"additionalProperties": True}  # for dotted keys
    for key in ("size", "drawn_size"):  # one number, or a host's name
        recipe["properties"][key]["anyOf"] += [{"type": "integer"}, {"type": "string"}]
    schemas = recipe.pop("$defs") | {"Recipe": recipe}
    for field in (field for schema in schemas.values() for field in schema["properties"].values()):
        if isinstance(default := field.pop("default", None), int | float | str):
            field["description"] = f"{field.get('description', '')} Default: {default}.".strip()
    return schemas


def _add_schemas(schemas: dict[str, Schema]) -> None:
    """Type the fields that the service handles as plain JSON, which keeps what clients and earlier releases wrote."""
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    schemas |= _recipe_schemas() | {"Problem": Problem.model_json_schema()}
    jobs = {kind: REF.format(model=model.__name__) for kind, model in JOB_MODELS.items()}
    discriminator = {"propertyName": "kind", "mapping": jobs}
    schemas["Job"] = {"oneOf": [{"$ref": job} for job in jobs.values()], "discriminator": discriminator}
    requests = [_ref(request.__name__) for request in kinds().values()]
    recipe, anything = _ref("Recipe"), {"type": "object", "additionalProperties": True}
    for models, name, types in (
        (("BakeRequest", "RecipeRequest"), "recipe", [{"type": "string"}, recipe]),
        (("BakeRequest", "RecipeRequest"), "set", [recipe, anything]),
        (("WorldInfo", "Preset"), "recipe", [recipe]),
        (("RecipeCheck",), "recipe", [recipe, {"type": "null"}]),
        (("ScheduleRequest", "ScheduleStatus"), "job", [*requests, anything]),
    ):
        for properties in (schemas[model]["properties"] for model in models):
            properties[name] = {"anyOf": types, "description": properties[name].get("description", "")}


def complete_document(document: Schema) -> Schema:
    """Complete FastAPI's document in place. The first sentence of a route's docstring becomes its summary."""
    _add_schemas(document["components"]["schemas"])
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    error = {"description": "An error.", "content": {MEDIA_TYPE: {"schema": _ref("Problem")}}}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            text = operation.get("description", operation["summary"])
            operation["summary"], operation["description"] = [*re.split(r"\.(?:\s+|$)", text, maxsplit=1), ""][:2]
            operation["responses"].pop("422", None)
            operation["responses"]["default"] = error
            operation["security"] = [{"token": []}, {}] if is_public(method.upper(), path) else [{"token": []}]
    return document
