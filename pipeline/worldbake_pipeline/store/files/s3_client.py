"""The client of an S3-compatible store, set up from the usual AWS_* variables, and what its errors mean."""

import functools
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from obstore import exceptions
from obstore.store import S3Store

from worldbake_pipeline.base.errors import UnavailableError, WorldbakeError
from worldbake_pipeline.store.files.object_path import ObjectPath

if TYPE_CHECKING:
    from obstore.store import S3Config

RETRIES, RETRY_SECONDS = 4, 10  # for each request, by the client. After that it is an `UnavailableError`.
SILENCE_SECONDS = 30.0  # a request fails when the store has sent nothing for this long
# The store is silent until an upload ends, so an upload gets that long for each so many bytes, or 17 KiB/s.
BYTES_PER_SILENCE = 512 << 10
NO_DEADLINE = timedelta(days=7)  # for a whole transfer, which the client cannot leave unlimited
ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")  # the first that is set counts
AMAZON_DOMAINS = (".amazonaws.com", ".amazonaws.com.cn", ".api.aws")

SET_KEYS = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_SKIP_SIGNATURE=true for a public bucket."
# Errors that no retry can cure: a pattern in the client's text, and the message, which may use its groups.
LASTING_ERRORS = {
    r"NoSuchBucket": "the store has no bucket called {bucket}",
    r"/latest/(api/token|meta-data)": f"no keys are set, and this machine has no role. {SET_KEYS}",
    r"(?i)redirect without location|status code: 30[17]": "the bucket is in another region. Set AWS_REGION.",
    r"status code: 501": "the store does not implement this request. It needs conditional writes, as S3 has.",
    r"status code: (?!408|429)(4\d\d [A-Za-z ]*[a-z])": "the store refused it: {0}. Check the AWS_* variables.",
    r"InvalidCertificate": "the store's TLS certificate is not trusted",
}


def endpoint() -> str:
    return next(filter(None, map(os.environ.get, ENDPOINT_VARIABLES)), "")


def _has_own_credentials() -> bool:
    """Whether the client can do without the machine's role, which it would ask the cloud's metadata address for."""
    pairs = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN")
    unsigned = os.environ.get("AWS_SKIP_SIGNATURE", "").lower() in ("1", "true", "on", "yes", "y")
    return unsigned or any(all(map(os.environ.get, pair)) for pair in pairs)


def _check_endpoint(address: str) -> None:
    try:
        url = urlsplit(address)
        valid = url.scheme in ("http", "https") and url.port != 0 and not re.search(r"\s", address)
    except ValueError:
        valid = False
    if not (valid and url.hostname):
        raise WorldbakeError("AWS_ENDPOINT_URL: must be a URL, such as http://store:8333")
    if not (url.hostname.endswith(AMAZON_DOMAINS) or _has_own_credentials()):
        raise WorldbakeError(f"AWS_ENDPOINT_URL: no keys are set for this store. {SET_KEYS}")


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rpartition(" - ")[2][:200]


@functools.cache
def _client(bucket: str, address: str, silence: float) -> S3Store:
    config: S3Config = {}
    if address:
        _check_endpoint(address)
        config["endpoint"] = address
    try:
        return S3Store(
            bucket,
            config=config,
            client_options={
                "allow_http": address.startswith("http://"),
                "timeout": NO_DEADLINE,
                "read_timeout": timedelta(seconds=silence),
            },
            retry_config={"max_retries": RETRIES, "retry_timeout": timedelta(seconds=RETRY_SECONDS)},
        )
    except exceptions.BaseError as error:
        raise WorldbakeError(f"the AWS_* variables cannot be used: {_first_line(error)}") from None


@contextmanager
def request(path: ObjectPath, upload_bytes: int = 0) -> Iterator[S3Store]:
    """Translate the client's errors. None becomes a `StoreError`, which callers treat as a damaged or missing file."""
    silences = 1 << (upload_bytes // BYTES_PER_SILENCE).bit_length()  # rounded up, so that there are few clients
    try:
        yield _client(path.bucket, endpoint(), SILENCE_SECONDS * silences)
    except (exceptions.BaseError, FileNotFoundError) as error:
        text = str(error)
        if isinstance(error, FileNotFoundError) and "NoSuchBucket" not in text:
            raise
        for pattern, message in LASTING_ERRORS.items():
            if found := re.search(pattern, text):
                raise WorldbakeError(f"{path}: {message.format(*found.groups(), bucket=path.bucket)}") from None
        raise UnavailableError(f"{path}: the store does not answer: {_first_line(error)}") from None
