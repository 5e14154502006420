"""uvicorn's HTTP protocol, extended to close stalled connections and to answer chunk requests without a task."""

import asyncio
from http import HTTPStatus

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from worldbake_api.at_once import reply_at_once
from worldbake_api.problems import problem_reply

MAX_HEAD_BYTES = 64 * 1024
BODY_PROGRESS_BYTES = 1024  # bytes of a body that count as progress, so that a trickle does not
CHECKS_PER_TIMEOUT = 4  # in each WORLDBAKE_STALL_SECONDS


class HttpConnection(HttpToolsProtocol):
    """Checks periodically whether the client has made progress, and closes the connection if it has stalled.

    A timer for each request would slow the serving of chunks. Time that the server itself takes, as in a long
    poll or a stream of events, never counts. uvicorn itself closes only connections that fall idle after a reply.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._seconds: float = self.config.app.state.settings.stall_seconds  # type: ignore[union-attr]
        self._requests = self._head_bytes = self._body_bytes = self._drains = self._idle_checks = 0
        self._answering: RequestResponseCycle | None = None  # `cycle` is the latest request, which may be queued
        self._first_of_read = self._answered_at_once = False
        self._awaited: tuple[str, int, int] | None = None
        self._timer = self.loop.call_later(self._seconds / CHECKS_PER_TIMEOUT, self._check_progress)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        if self._answering and not self._answering.response_complete:
            self._answering.disconnected = True
            self._answering.message_event.set()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._head_bytes, self._first_of_read = self._head_bytes + len(data), True
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            self._close_with_error(431, f"The request's headers are over the limit of {MAX_HEAD_BYTES:,} bytes.")

    def _may_answer_at_once(self) -> bool:
        """True for a plain GET with no earlier reply pending. Pipelined requests run as tasks, for fairness."""
        parser = self.parser
        return (
            self._first_of_read
            and (self.cycle is None or self.cycle.response_complete)
            and not (self.flow.write_paused or self.expect_100_continue or parser.should_upgrade())
            and parser.get_method() == b"GET"
            and parser.get_http_version() == "1.1"
            and parser.should_keep_alive()
        )

    def on_headers_complete(self) -> None:
        self._requests, self._head_bytes = self._requests + 1, 0
        reply = self._may_answer_at_once() and reply_at_once(
            self.app, self.scope, self.url, self.server_state.default_headers
        )
        self._first_of_read, self._answered_at_once = False, bool(reply)
        if reply:
            self.loop.call_soon(self._send, reply)  # writing replies in a batch is cheaper than between reads
            self.on_response_complete()
            return
        self._unset_keepalive_if_required()  # a reply to the same read may just have started that timer
        super().on_headers_complete()
        if not self.pipeline:
            self._answering = self.cycle

    def _send(self, reply: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(reply)

    def on_message_complete(self) -> None:
        if not self._answered_at_once:
            super().on_message_complete()

    def on_response_complete(self) -> None:
        if self.pipeline:
            self._answering = self.pipeline[-1][0]
        super().on_response_complete()

    def on_body(self, body: bytes) -> None:
        self._body_bytes, self._head_bytes = self._body_bytes + len(body), 0
        if not self._answered_at_once:
            super().on_body(body)

    def resume_writing(self) -> None:
        self._drains += 1
        super().resume_writing()

    def _waiting_for(self) -> tuple[str, int, int] | None:
        """What the client must do next, with counters of its progress. None if it is waiting for the server."""
        if unsent := self.transport.get_write_buffer_size():
            return "reading", self._drains, unsent
        if self.cycle is None or self.cycle.response_complete:
            return "headers", self._requests, 0
        if self.cycle.more_body and not (self.flow.read_paused or self.pipeline or self.cycle.waiting_for_100_continue):
            return "body", self._requests, self._body_bytes // BODY_PROGRESS_BYTES
        return None

    def _check_progress(self) -> None:
        self._timer = self.loop.call_later(self._seconds / CHECKS_PER_TIMEOUT, self._check_progress)
        awaited = self._waiting_for()
        self._awaited, self._idle_checks = awaited, self._idle_checks + 1 if awaited == self._awaited else 0
        if awaited is None or self._idle_checks < CHECKS_PER_TIMEOUT:
            return
        if awaited[0] == "reading":
            self.transport.abort()  # closing would wait for the rest to be read
        elif awaited[0] == "body" or self._head_bytes:
            self._close_with_error(408, f"The request's {awaited[0]} stalled for {self._seconds:g} s.")
        else:
            self.transport.close()

    def _close_with_error(self, status: int, detail: str) -> None:
        """Close the connection, and say why unless another reply is under way."""
        cycle = self._answering if self._answering and not self._answering.response_complete else None
        if not (self.transport.is_closing() or (cycle and cycle.response_started)):
            reply = problem_reply(status, detail, {"Connection": "close"})
            lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}".encode(), *map(b": ".join, reply.raw_headers)]
            self.transport.write(b"\r\n".join([*lines, b"", reply.body]))
        if cycle:
            cycle.disconnected = True
        self.transport.close()
