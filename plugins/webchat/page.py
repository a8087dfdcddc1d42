"""The files of the page and of plugins' views. They are public, so they hold nothing but code."""

import zlib
from dataclasses import asdict
from pathlib import Path

import anyio
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ...core import PluginContext, Route, View

_FOLDER = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".woff2": "font/woff2",
    ".webmanifest": "application/manifest+json",
}
_VIEW_TYPES = (".css", ".js", ".svg", ".png", ".woff2")
# No other host is ever contacted: a picture's address would be a way for a model to leak text.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "font-src 'self'; manifest-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class StaticFiles:
    """Serves HTML, scripts, styles, icons and fonts, with a strict content security policy."""

    def __init__(self, context: PluginContext) -> None:
        self._context = context
        paths = ("/", "/webchat/{name}", "/webchat/{view}/{name}")
        self.routes = [
            *(Route(path=path, handle=self.serve, public=True) for path in paths),
            Route(path="/api/webchat/views", handle=self.views),
        ]

    async def views(self, request: Request) -> Response:
        """The views that plugins have added to the web chat."""
        views = [
            {
                "name": name,
                "label": asdict(each.label),
                "icon": each.icon,
                "bannerCue": each.banner_cue,
            }
            for name, each in self._views().items()
        ]
        return JSONResponse({"views": views})

    async def serve(self, request: Request) -> Response:
        """The web chat, or one of its files."""
        name, view = request.path_params.get("name", "index.html"), request.path_params.get("view")
        folder = _FOLDER if view is None else self._folder_of(view, name)
        data = await anyio.to_thread.run_sync(_read, folder, name) if folder else None
        if data is None:
            raise HTTPException(404, "there is no such file")
        headers = _HEADERS | {"ETag": f'"{zlib.crc32(data):08x}"'}
        if view is None and name == "service-worker.js":
            headers["Service-Worker-Allowed"] = "../"  # The page's folder, under any proxy's path.
        # A proxy that compresses the file makes its tag a weak one.
        if request.headers.get("if-none-match", "").removeprefix("W/") == headers["ETag"]:
            return Response(status_code=304, headers=headers)
        return Response(data, media_type=_TYPES[Path(name).suffix], headers=headers)

    def _folder_of(self, view: str, name: str) -> Path | None:
        """Return the folder in which to look for a view's file, if a view may have such a file."""
        found = self._views().get(view)
        return found.folder if found and name.endswith(_VIEW_TYPES) else None

    def _views(self) -> dict[str, View]:
        views: dict[str, View] = {}
        for each in self._context.services(View):
            views.setdefault(each.name, each)
        return views


def _read(folder: Path, name: str) -> bytes | None:
    """Return a file that is listed in a folder and has a type that is served. This blocks."""
    listed = (path for path in folder.glob("*") if path.name == name and path.suffix in _TYPES)
    return next((path.read_bytes() for path in listed), None)
