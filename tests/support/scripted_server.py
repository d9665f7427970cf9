"""Passes on a real server's page, but streams the replies and metrics that a test dictates."""

import contextlib
import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.server.paths.append(self.path)
        real = self.server.real.get(self.path)
        kept = ["content-type", "content-security-policy"]
        self._begin(real.status_code, {n: v for n, v in real.headers.items() if n in kept})
        self.wfile.write(self.server.metrics.encode() if self.path == "/metrics" else real.content)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.requests.append(json.loads(body))
        self._begin(200, {"content-type": "text/event-stream"})
        for piece in iter(self.server.pieces.get, None):
            self.wfile.write(piece)


def event(data):
    return f"data: {json.dumps(data, ensure_ascii=False)}\n\n".encode()


def delta(**fields):
    return event({"choices": [{"index": 0, "delta": fields, "finish_reason": None}]})


class ScriptedServer(ThreadingHTTPServer):
    def __init__(self, real):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.real = real
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.metrics = ""
        self.paths = []  # Of each GET.
        self.requests = []  # The body of each POST.
        self.pieces = queue.Queue()

    def stream(self, *pieces):
        for piece in pieces:
            self.pieces.put(piece)

    def hang_up(self):
        self.pieces.put(None)

    def finish(self, *pieces):
        self.stream(*pieces, b"data: [DONE]\n\n")
        self.hang_up()


@contextlib.contextmanager
def scripted_server(real):
    with ScriptedServer(real) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.hang_up()
            server.shutdown()
