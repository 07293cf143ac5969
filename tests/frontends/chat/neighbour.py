"""Another server on loopback: it records who calls, and replays an LLM's reply at the test's pace."""

import json
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue
from threading import Thread


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_error(404)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(self.path)
        if self.server.replies.empty():
            self.send_error(503)
            return
        pieces = self.server.replies.get()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        with suppress(OSError):
            for piece in iter(pieces.get, None):
                self.wfile.write(
                    f"data: {json.dumps({'choices': [{'delta': {'content': piece}}]})}\n\n".encode()
                )
            self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *_):
        pass


class Neighbour(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.replies = [], SimpleQueue()
        Thread(target=self.serve_forever, daemon=True).start()

    @contextmanager
    def replying(self):
        """Gives a function that sends a piece of the next reply. The reply ends with the block."""
        pieces = SimpleQueue()
        self.replies.put(pieces)
        try:
            yield pieces.put
        finally:
            pieces.put(None)
