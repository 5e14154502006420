"""An HTTP server that receives webhooks."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

SECRET = "whsec_" + "A" * 32


@contextmanager
def listener():
    """It answers with its `status`. `tries` has each request's path, id and verified body; `taken` the accepted."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = Webhook(SECRET).verify(self.rfile.read(int(self.headers["content-length"])), dict(self.headers))
            status = server.status
            server.tries.append((self.path, self.headers["webhook-id"], body))
            server.taken += [body] * (status == 204)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.tries, server.taken, server.host = 204, [], [], f"127.0.0.1:{server.server_port}"
        server.hook = {"url": f"http://{server.host}/hook", "secret": SECRET}
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()
