"""Serving the dashboard's files. They need no key, as they hold no data."""

import mimetypes
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles

FOLDER = str(files("resight_service.api") / "dashboard")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # so that modules of two versions never mix
}


class _FilesWithHeaders(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(HEADERS)
        return response


def mount(app: FastAPI) -> None:
    # Some systems give .js files another type, and browsers then refuse them as modules.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/dashboard", _FilesWithHeaders(directory=FOLDER, html=True))
    app.add_api_route("/", lambda: RedirectResponse("dashboard/"), include_in_schema=False)
