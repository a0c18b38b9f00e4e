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


class _Files(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(HEADERS)
        return response


def serve(app: FastAPI) -> None:
    mimetypes.add_type(
        "text/javascript", ".js"
    )  # some systems say otherwise, and browsers then refuse modules
    app.mount("/dashboard", _Files(directory=FOLDER, html=True))
    app.add_api_route("/", lambda: RedirectResponse("dashboard/"), include_in_schema=False)
