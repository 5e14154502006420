"""The OpenAPI document: fit for generating a client, and true to the replies."""

import json
import re

import jsonschema
import pytest

from worldbake_flows.jobs.context import JobContext
from worldbake_flows.kinds import kinds


@pytest.fixture
def document(client):
    return client.get("/openapi.json").json()


def validate(document, schema, value):
    """Models are closed first, so that a field which the document lacks is an error."""
    closed = {"additionalProperties": False}
    models = {
        name: closed | one if "properties" in one else one for name, one in document["components"]["schemas"].items()
    }
    jsonschema.Draft202012Validator(schema | {"components": {"schemas": models}}).validate(value)


def test_every_operation_has_a_name_a_summary_a_tag_and_a_typed_reply(document):
    operations = [operation for methods in document["paths"].values() for operation in methods.values()]
    for key in ("operationId", "summary"):
        assert len({operation[key] for operation in operations}) == len(operations)
    for operation in operations:
        name, summary = operation["operationId"], operation["summary"]
        assert re.fullmatch(r"[a-z]+(_[a-z]+){1,3}", name) and len(operation["tags"]) == 1
        assert summary != name.replace("_", " ").title() and len(summary) <= 80 and "\n" not in summary, name
        replies = [reply for status, reply in operation["responses"].items() if status not in ("204", "304")]
        assert all(form["schema"] for reply in replies for form in reply["content"].values()), name
        assert all("application/octet-stream" in one["content"] for one in replies if "binary" in str(one["content"]))


def test_the_routes_that_repeat_those_of_jobs_are_served_but_not_listed(client, document):
    for collection in (f"/v1/{request.collection}" for request in kinds().values()):
        assert list(document["paths"][collection]) == ["post"] and f"{collection}/{{id}}" not in document["paths"]
        assert client.get(collection).json() == {"jobs": []}


def test_a_recipe_is_typed_and_has_no_default_that_a_client_would_send(document):
    schemas = document["components"]["schemas"]
    assert {"$ref": "#/components/schemas/Recipe"} in schemas["BakeRequest"]["properties"]["set"]["anyOf"]
    assert schemas["Recipe"]["properties"]["sea_level"]["description"].endswith("Default: 46.")
    assert '"default":' not in json.dumps([schemas["Recipe"], schemas["RiverSettings"]])


def test_recipes_and_geojson_match_the_document(client, document):
    for path in (
        "/v1/presets",
        *(f"/v1/worlds/{{world}}{end}" for end in ("", "/rivers", "/lakes", "/deltas", "/features")),
    ):
        reply = client.get(path.format(world="island"))
        forms = document["paths"][path]["get"]["responses"]["200"]["content"]
        validate(document, forms[reply.headers["content-type"]]["schema"], reply.json())


def test_a_job_matches_the_document_before_and_after_it_has_run(client, document):
    bodies = {"bakes": {"set": {"size": 64, "rivers.width": 3}}, "spells": {"sky": "rain"}}
    bodies |= {"settlements": {"search": False}, "exports": {"format": "hdf5", "window": [0, 0, 32, 32]}}
    for collection, keys in bodies.items():
        job = client.post(f"/v1/{collection}", json={"world": "island"} | keys).json()
        validate(document, {"$ref": "#/components/schemas/Job"}, job)
        if collection in ("settlements", "exports"):  # the others need Prefect
            store = client.app.state.job_store
            result = kinds()[job["kind"]].model_validate(job["request"]).run(JobContext(store, store.get(job["id"])))
            validate(document, {"$ref": "#/components/schemas/Job"}, job | {"result": json.loads(json.dumps(result))})
