"""Serve a page of live matches from another origin than the API's. Put your own sign-in in front of it."""

import argparse
import json
import os
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any


def request_token(api_address: str, key: str) -> Any:
    """Ask the API for a short-lived token, so that the page never sees the key."""
    headers = {"Authorization": f"Bearer {key}"}
    request = urllib.request.Request(f"{api_address}/v1/tokens", method="POST", headers=headers)
    with urllib.request.urlopen(request, timeout=10) as response:
        return json.load(response)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="RESIGHT_KEY must hold a viewer's key.")
    parser.add_argument("--api", default="http://localhost:8000")
    parser.add_argument("--port", type=int, default=8080)
    arguments = parser.parse_args()
    key = os.environ["RESIGHT_KEY"]

    class Handler(BaseHTTPRequestHandler):
        """A handler that answers /token with a new token, and any other path with the page."""

        def do_GET(self) -> None:
            if self.path == "/token":
                content_type = "application/json"
                body = json.dumps(request_token(arguments.api, key) | {"api": arguments.api}).encode()
            else:
                content_type = "text/html"
                body = Path(__file__).with_name("index.html").read_bytes()
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", arguments.port), Handler) as server:
        print(f"Open http://127.0.0.1:{server.server_port}/", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
