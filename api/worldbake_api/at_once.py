"""Answering a chunk's request while it is parsed. uvicorn's task for a request costs more than reading the chunk.

The request still passes the guard, CORS and the metrics. None of them waits for anything when `FastChunks` has the
answer at hand, so one step of the app's coroutine runs it to its end.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from starlette.types import Message
from uvicorn.protocols.http.httptools_impl import STATUS_LINE

from worldbake_api.fast_chunks import AT_ONCE

_URL = re.compile(rb"(/v1/worlds/[\w.-]+/chunks/[\w/]+)(?:\?([\w=]*))?")  # nothing in it needs decoding


def reply_at_once(
    app: Any, scope: Mapping[str, Any], url: bytes, server_headers: Iterable[tuple[bytes, bytes]]
) -> bytes | None:
    """The whole HTTP reply to a GET, or None if the request must go the usual way."""
    if not (parts := _URL.fullmatch(url)):
        return None
    messages: list[Message] = []

    async def send(message: Message) -> None:
        messages.append(message)

    path, query = parts.groups(b"")
    request = {**scope, "method": "GET", "path": path.decode(), "raw_path": path, "query_string": query, AT_ONCE: True}
    call = app(request, None, send)
    with suppress(Exception):  # StopIteration at its end. Any other comes again on the usual way, which reports it.
        call.send(None)
    call.close()
    if len(messages) != 2:
        return None
    start, end = messages
    headers = b"\r\n".join(map(b": ".join, (*server_headers, *start["headers"])))
    return b"%b%b\r\n\r\n%b" % (STATUS_LINE[start["status"]], headers, end["body"])
