"""The page's own files. They are public, so they hold nothing but code."""

import zlib
from pathlib import Path

import anyio
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from ...core import Route

_FOLDER = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
# No other host is ever contacted: a picture's address would be a way for a model to leak text.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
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
    """Serves the page's HTML, scripts and styles, with a strict content security policy."""

    def __init__(self) -> None:
        self._names = {path.name for path in _FOLDER.iterdir() if path.suffix in _TYPES}
        self.routes = [
            Route(path=path, handle=self.serve, public=True) for path in ("/", "/webchat/{name}")
        ]

    async def serve(self, request: Request) -> Response:
        """The web chat, or one of its files."""
        name = request.path_params.get("name", "index.html")
        if name not in self._names:
            raise HTTPException(404, "there is no such file")
        path = anyio.Path(_FOLDER, name)
        data = await path.read_bytes()
        headers = _HEADERS | {"ETag": f'"{zlib.crc32(data):08x}"'}
        if request.headers.get("if-none-match") == headers["ETag"]:
            return Response(status_code=304, headers=headers)
        return Response(data, media_type=_TYPES[path.suffix], headers=headers)
