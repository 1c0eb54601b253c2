"""A folder served over HTTP on loopback, with delays and faults."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def log_message(self, *_: object, **__: object) -> None:
        pass

    def answer(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in ({"Content-Length": str(len(body))} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        self.server.requests.append((self.path, self.headers.get("Range")))
        time.sleep(self.server.delay)
        if self.server.interfere(self):
            return
        path = self.server.folder / unquote(self.path).lstrip("/")
        if not path.is_file():
            self.answer(404, b"no such key")
        elif "Range" not in self.headers:
            self.answer(200, path.read_bytes())
        else:
            size = path.stat().st_size
            start, _, end = self.headers["Range"].removeprefix("bytes=").partition("-")
            first = int(start) if start else max(size - int(end), 0)
            last = min(int(end) if start and end else size, size - 1)
            with path.open("rb") as file:
                file.seek(first)
                self.answer(206, file.read(max(last + 1 - first, 0)), {"Content-Range": f"bytes {first}-{last}/{size}"})


class Server(ThreadingHTTPServer):
    """`interfere` may change a request, or answer it and return True."""

    request_queue_size = 256

    def __init__(self, folder: Path, delay: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.delay = folder, delay
        self.requests: list[tuple[str, str | None]] = []
        self.interfere: Callable[[Handler], object] = lambda _: False
        self.address = f"http://127.0.0.1:{self.server_port}"

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_: object, **__: object) -> None:
        """A client may hang up."""

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
