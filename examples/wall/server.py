"""Serve a page of live matches from another origin than the API's. Put your own sign-in in front of it."""

import argparse
import json
import os
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="RESIGHT_KEY must hold a viewer's key.")
    parser.add_argument("--api", default="http://localhost:8000")
    parser.add_argument("--port", type=int, default=8080)
    arguments, key = parser.parse_args(), {"Authorization": f"Bearer {os.environ['RESIGHT_KEY']}"}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            kind, body = "text/html", Path(__file__).with_name("index.html").read_bytes()
            if self.path == "/token":
                asked = urllib.request.Request(f"{arguments.api}/v1/tokens", method="POST", headers=key)
                with urllib.request.urlopen(asked, timeout=10) as answer:
                    kind, body = (
                        "application/json",
                        json.dumps(json.load(answer) | {"api": arguments.api}).encode(),
                    )
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", arguments.port), Handler) as server:
        print(f"Open http://127.0.0.1:{server.server_port}/", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
