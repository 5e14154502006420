import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from worldbake import WorldbakeError, _remote


@pytest.fixture
def service():
    """It answers each request with the next of its `replies`: a status, and one event."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, state = server.replies.pop(0)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(f'data: {{"state": "{state}"}}\n\n'.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.client = _remote.ServiceClient(f"127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.slow
def test_it_reconnects_after_a_cut_stream_and_a_proxys_error(service):
    service.replies = [(200, "running"), (503, ""), (200, "completed")]
    assert [job["state"] for job in service.client.follow("a")] == ["running", "completed"]


def test_it_gives_up_at_its_deadline(service, monkeypatch):
    monkeypatch.setattr(_remote, "RECONNECT_SECONDS", -1)
    service.replies = [(200, "running"), (200, "completed")]
    with pytest.raises(WorldbakeError, match="the stream ended before the job did"):
        list(service.client.follow("a"))
