"""The route that exchanges a sign-in link's code for the token."""

from collections.abc import Callable

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from typing_extensions import TypedDict

from ....core import Route
from ....core.chat_body import Body, Key
from ...access.sign_in_codes import USED_CODES, is_valid
from ...config.snapshot import ConfigSnapshot
from ...store import Store


class SignInBody(Body):
    """The code from a sign-in link."""

    code: Key


class SignedIn(TypedDict):
    """The gateway's token, which is null when authentication is off."""

    ok: bool
    token: str | None


class SignInRoutes:
    """Signing a browser in. A code works once, however many requests bring it at the same time."""

    def __init__(self, config: Callable[[], ConfigSnapshot], store: Store) -> None:
        self._config = config
        self._store = store
        self.routes = [
            Route(
                method="POST",
                path="/api/sign-in",
                handle=self.sign_in,
                public=True,
                body=SignInBody,
                max_body_bytes=1024,
                response=SignedIn,
            )
        ]

    async def sign_in(self, request: Request, body: SignInBody) -> Response:
        """Exchange a sign-in link's code for the token."""
        token = self._config().token
        if token is not None and not await self._redeem(body.code, token):
            raise HTTPException(401, "this link is used up; `pi-gateway token --link` makes one")
        return JSONResponse(SignedIn(ok=True, token=token), headers={"Cache-Control": "no-store"})

    async def _redeem(self, code: str, token: str) -> bool:
        return is_valid(code, token) and await self._store.put_if_absent(USED_CODES, code, True)
