"""Serves the demo page to this machine alone, with the headers that allow threads and forbid any other origin."""

import argparse
import contextlib
from collections.abc import Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

BUILD = Path(__file__).resolve().parent.parent / "build"
DEMO = {"/package/": BUILD / "web/package", "/samples/": BUILD / "demo", "/": BUILD / "web/demo"}

TYPES = {".html": "text/html; charset=utf-8", ".css": "text/css", ".js": "text/javascript", ".wasm": "application/wasm"}
ISOLATION = {"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp"}
POLICY = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; img-src 'self' data:; form-action 'none'"


def find(folders: Mapping[str, Path], url: str) -> Path | None:
    """The file in the first folder whose prefix the URL has."""
    path = unquote(urlsplit(url).path)
    prefix = next((prefix for prefix in folders if path.startswith(prefix)), None)
    if prefix is None or "\0" in path:
        return None
    folder = folders[prefix].resolve()
    file = (folder / (path.removeprefix(prefix) or "index.html")).resolve()
    return file if file.is_relative_to(folder) and file.is_file() else None


class Server(ThreadingHTTPServer):
    def __init__(self, folders: Mapping[str, Path], port: int = 0, is_isolated: bool = True) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.folders = folders
        self.extra_headers = {"Content-Security-Policy": POLICY, **(ISOLATION if is_isolated else {})}
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.served: set[Path] = set()


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        file = find(self.server.folders, self.path)
        if file is None:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        self.server.served.add(file)
        content = file.read_bytes()
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", TYPES.get(file.suffix, "application/octet-stream"))
        self.send_header("Content-Length", str(len(content)))
        for name, value in self.server.extra_headers.items():
            self.send_header(name, value)
        self.end_headers()
        with contextlib.suppress(ConnectionError):  # The page has gone.
            self.wfile.write(content)

    def log_message(self, format: str, *args: object) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000, help="0 takes any that is free")
    port = parser.parse_args().port
    try:
        server = Server(DEMO, port)
    except (OSError, OverflowError) as error:
        parser.exit(1, f'Cannot listen on port {port} ({error}); give another, as in ARGS="--port 8080"\n')
    print(f"Open {server.url} in a browser. Ctrl-C stops the server.", flush=True)
    with server, contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()


if __name__ == "__main__":
    main()
