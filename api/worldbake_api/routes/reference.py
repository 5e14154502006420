"""/docs: the OpenAPI document as a page, which needs no script and nothing from another site."""

import json
from collections.abc import Iterator
from html import escape
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

router = APIRouter(include_in_schema=False)

Schema = dict[str, Any]
STYLE = """
:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
details { border-top: 1px solid #8884; padding: .4rem 0 } summary { cursor: pointer } p { white-space: pre-line }
b { display: inline-block; width: 4.5rem } td { padding: .1rem 1rem .1rem 0; vertical-align: top }
pre { background: #8882; padding: .6rem; white-space: pre-wrap } h4 { margin: .8rem 0 .2rem }
"""


def _type(schema: Schema) -> str:
    if "$ref" in schema:
        name = escape(schema["$ref"].rpartition("/")[2])
        return f'<a href="#{name}">{name}</a>'
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if "enum" in schema:
        return escape(" | ".join(map(str, schema["enum"])))
    return f"list of {_type(schema['items'])}" if schema.get("items") else escape(str(schema.get("type", "any")))


def _table(fields: dict[str, Schema]) -> str:
    rows = []
    for name, schema in fields.items():
        notes = [schema.get("description", "")]
        notes += [f"Default: {json.dumps(schema['default'])}."] if schema.get("default") is not None else []
        notes += [f"Example: {json.dumps(example)}" for example in schema.get("examples", ())[:1]]
        rows.append(f"<tr><td><code>{escape(name)}</code><td>{_type(schema)}<td>{escape(' '.join(notes))}")
    return f"<table>{''.join(rows)}</table>"


def _operation(method: str, path: str, operation: Schema, schemas: dict[str, Schema]) -> Iterator[str]:
    yield f"<details><summary><b>{method.upper()}</b><code>{escape(path)}</code></summary>"
    yield f"<p>{escape(operation.get('description', ''))}</p>"
    yield _table({field["name"]: field["schema"] for field in operation.get("parameters", ())})
    for media_type, content in operation.get("requestBody", {}).get("content", {}).items():
        yield f"<h4>Body: {escape(media_type)}, {_type(content['schema'])}</h4>"
        model = schemas.get(content["schema"].get("$ref", "").rpartition("/")[2], {})
        yield _table(model.get("properties", {}))
        yield from (f"<pre>{escape(json.dumps(example))}</pre>" for example in model.get("examples", ()))
    for status, response in operation["responses"].items():
        contents = response.get("content", {}).items()
        kinds = [_type(content["schema"]) if content.get("schema") else escape(name) for name, content in contents]
        yield f"<h4>{escape(status)}: {' or '.join(kinds) or escape(response['description'])}</h4>"
    yield "</details>"


@router.get("/docs")
def get_reference(request: Request) -> HTMLResponse:
    document = request.app.openapi()
    schemas, sections = document["components"]["schemas"], dict[str, list[str]]()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            sections.setdefault(operation.get("tags", ["other"])[0], []).extend(
                _operation(method, path, operation, schemas)
            )
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>worldbake API</title><style>{STYLE}</style>',
        f"<h1>worldbake API</h1><p>{escape(document['info']['description'])}</p>",
        '<p>For programs: <a href="openapi.json">openapi.json</a></p>',
        *(f"<h2>{escape(tag)}</h2>{''.join(section)}" for tag, section in sorted(sections.items())),
        "<h2>schemas</h2>",
        *(
            f'<h3 id="{escape(name)}">{escape(name)}</h3>{_table(schema.get("properties", {}))}'
            for name, schema in schemas.items()
        ),
    ]
    return HTMLResponse("".join(parts))
