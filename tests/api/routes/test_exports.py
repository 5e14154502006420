import io
import zipfile

import pytest

from worldbake import export
from worldbake_pipeline.export.common.sidecar import files_in

pytestmark = pytest.mark.slow

WINDOW = [300, 200, 64, 48]


def unzipped(response):
    assert (response.status_code, response.headers["content-type"]) == (200, "application/zip")
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


def contents(folder):
    return {name: path.read_bytes() for name, path in files_in(folder).items()}


@pytest.mark.parametrize(
    ("changes", "status", "words"),
    [
        ({"world": "absent"}, 404, "none called absent"),
        ({"format": "bedrock"}, 422, "format"),
        ({"window": [690, 0, 20, 20]}, 422, "inside the world"),
        ({"mapping": {"file": "../blocks.toml"}}, 422, "name of an upload"),
        ({"tile_size": 33}, 422, "applies to unity"),
        ({"format": "unity", "layers": ["blocks"]}, 422, "holds voxels"),
        ({"out": "somewhere"}, 422, "out"),
    ],
)
def test_a_bad_request_is_refused_before_it_is_queued(client, changes, status, words):
    response = client.post("/v1/exports", json={"world": "island", "format": "luanti"} | changes)
    assert response.status_code == status and words in response.text
    assert client.get("/v1/jobs").json()["jobs"] == []


def test_an_unfinished_job_has_no_download(client):
    job = client.post("/v1/exports", json={"world": "island", "format": "gltf"}).json()
    assert client.get(f"/v1/exports/{job['id']}/download").status_code == 409
    assert client.get("/v1/exports/none/download").status_code == 404


def test_a_worlds_own_exports_are_listed_and_sent_without_what_a_game_added(client, island, data):
    assert client.get("/v1/worlds/island/exports").json() == {"exports": []}
    folder = export(island, "luanti", data / "worlds" / "island" / "exports" / "server", window=WINDOW)
    expected = contents(folder)
    (folder / "auth.sqlite").write_text("players' passwords")
    listed = {"name": "server", "format": "luanti", "revision": island.revision}
    assert client.get("/v1/worlds/island/exports").json() == {"exports": [listed]}
    assert unzipped(response := client.get("/v1/worlds/island/exports/server")) == expected
    assert f'filename="server-r{island.revision}.zip"' in response.headers["content-disposition"]
    assert client.get("/v1/worlds/island/exports/other").status_code == 404


@pytest.mark.filterwarnings("error::pydantic.warnings.UnsupportedFieldAttributeWarning")
@pytest.mark.parametrize("collection", ["exports", "spells"])
def test_a_body_whose_model_defers_its_build_gives_no_warning(client, collection):
    assert client.post(f"/v1/{collection}", json={}).status_code == 422
