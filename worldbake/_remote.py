"""A client of the service, for the command line."""

import json
import os
import re
import shutil
import tempfile
import time
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
import tenacity

from worldbake_pipeline.base.errors import InputError, WorldbakeError

RECONNECT_SECONDS = 120  # for a service that restarts while a job is followed
Job = dict[str, Any]


def _raise_for_error(response: httpx.Response) -> None:
    if response.is_success:
        return
    response.read()
    try:
        detail = str(response.json()["detail"])
    except (ValueError, KeyError, TypeError):
        detail = f"{response.request.url.path}: {response.status_code} {response.reason_phrase}"
    if response.status_code == 401:
        detail = "the service needs its token: set WORLDBAKE_TOKEN"
    raise (InputError if response.status_code in (404, 413, 422) else WorldbakeError)(detail)


@contextmanager
def _as_one_file(path: Path) -> Iterator[Path]:
    """An upload is one file, so zip a file with its sidecars, or a web tile with its z/x/ folders."""
    from worldbake_pipeline.elevation.formats.sidecars import with_sidecars
    from worldbake_pipeline.elevation.placement import xyz_tile_georeference
    from worldbake_pipeline.elevation.readers import OPENERS

    files = with_sidecars(path) if path.suffix.lower() in (*OPENERS, ".shp") else [path]
    is_tile = (
        path.suffix.lower() in OPENERS and xyz_tile_georeference(path) and not xyz_tile_georeference(Path(path.name))
    )
    if len(files) == 1 and not is_tile:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        packed = Path(folder, f"{path.name}.zip")
        with zipfile.ZipFile(packed, "w") as archive:
            for file in files:
                entry = zipfile.ZipInfo("/".join(file.parts[-3 if is_tile else -1 :]))  # undated, so its hash stays
                with file.open("rb") as content, archive.open(entry, "w", force_zip64=True) as member:
                    shutil.copyfileobj(content, member)
        yield packed


class ServiceClient:
    def __init__(self, url: str) -> None:
        token = os.environ.get("WORLDBAKE_TOKEN", "").strip()
        try:
            base = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise InputError(f"--url {url}: {error}") from None
        headers = {b"Authorization": f"Bearer {token}".encode()} if token else {}
        self._client = httpx.Client(base_url=base, headers=headers, timeout=httpx.Timeout(120, connect=10))
        self.url = str(base.copy_with(userinfo=b"")).rstrip("/")

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            raise WorldbakeError(f"{self.url}: the service cannot be reached: {error}") from None
        except json.JSONDecodeError:
            raise WorldbakeError(f"{self.url}: its reply is not that of a worldbake service") from None

    def _call(self, method: str, path: str, **options: Any) -> Any:
        with self._translating_errors():
            response = self._client.request(method, path, **options)
            _raise_for_error(response)
            return response.json()

    def _upload(self, _key: str, file: str) -> str:
        """Returns the upload's name. It holds the file's hash, so an unchanged file is sent only once."""
        from worldbake_pipeline.store.files import hash_file

        with _as_one_file(Path(file)) as path:
            name = f"{hash_file(path)[:12]}-{re.sub(r'[^A-Za-z0-9._-]', '_', path.name)[-80:]}"
            try:
                self._call("GET", f"/v1/uploads/{name}")
            except InputError:
                with path.open("rb") as content:
                    self._call("PUT", f"/v1/uploads/{name}", content=content)
        return name

    def submit(self, source: str, world: str, overrides: Mapping[str, Any], **changes: bool | str) -> Job:
        """Submit a bake. A recipe that is or names a file is loaded here, and the files that it names are uploaded."""
        from worldbake_flows.jobs.uploads import map_files, named_files
        from worldbake_pipeline.bake.loading.recipes import load_recipe
        from worldbake_pipeline.base.bundled import presets

        body: dict[str, Any] = {"world": world, **changes}
        is_preset = source.lower() in presets() or (re.fullmatch(r"[\w-]+", source) and not Path(source).is_dir())
        if is_preset and not named_files(dict(overrides)):
            body |= {"recipe": source, "set": overrides}
        else:
            body["recipe"] = map_files(load_recipe(source, overrides).model_dump(mode="json"), self._upload)
        return self._call("POST", "/v1/bakes", json=body)

    def cancel(self, job_id: str) -> Job:
        return self._call("DELETE", f"/v1/jobs/{quote(job_id, safe='')}")

    def follow(self, job_id: str) -> Iterator[Job]:
        """Yield the job after each change, until it is over. Reconnects if the connection is lost."""
        deadline = 0.0
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(httpx.HTTPError),
            stop=lambda _: time.monotonic() > deadline,
            wait=tenacity.wait_fixed(1),
            reraise=True,
        )
        with self._translating_errors():
            for attempt in retrying:
                with attempt, self._client.stream("GET", f"/v1/jobs/{quote(job_id, safe='')}/events") as response:
                    if response.status_code in (502, 503, 504):  # from a proxy, while the service restarts
                        response.raise_for_status()
                    _raise_for_error(response)
                    for line in response.iter_lines():
                        deadline = time.monotonic() + RECONNECT_SECONDS
                        if line.startswith("data:"):
                            yield (job := json.loads(line.removeprefix("data:")))
                            if job["state"] not in ("queued", "running"):
                                return
                    raise httpx.ReadError("the stream ended before the job did")
