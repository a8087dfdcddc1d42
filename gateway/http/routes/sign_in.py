"""The routes that give a browser its credential, and that end it."""

from collections.abc import Callable

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from typing_extensions import TypedDict

from ....core import Route
from ....core.chat_body import Body, Key
from ...access.browser_names import browser_name
from ...access.browsers import Browsers, id_of
from ...access.sign_in_codes import USED_CODES, is_valid
from ...config.snapshot import ConfigSnapshot
from ...store import Store


class SignInBody(Body):
    """The code from a sign-in link."""

    code: Key


class SignedIn(TypedDict):
    """A credential that is accepted wherever the token is. Null when authentication is off."""

    ok: bool
    token: str | None


class Ended(TypedDict):
    """It holds no longer, whether or not it did before."""

    ok: bool


class SignInRoutes:
    """Signing a browser in. A code works once, however many requests bring it at the same time."""

    def __init__(
        self, config: Callable[[], ConfigSnapshot], store: Store, browsers: Browsers
    ) -> None:
        self._config = config
        self._store = store
        self._browsers = browsers
        self.routes = [
            Route(
                method="POST",
                path="/api/sign-in",
                handle=self.sign_in,
                public=True,
                body=SignInBody,
                max_body_bytes=1024,
                response=SignedIn,
            ),
            Route(method="POST", path="/api/sign-out", handle=self.sign_out, response=Ended),
            Route(method="POST", path="/api/access/browsers", handle=self.trade, response=SignedIn),
            Route(
                method="DELETE",
                path="/api/access/browsers/{id}",
                handle=self.revoke,
                response=Ended,
            ),
        ]

    async def sign_in(self, request: Request, body: SignInBody) -> Response:
        """Exchange a sign-in link's code for a credential."""
        token = self._config().token
        if token is not None and not await self._redeem(body.code, token):
            raise HTTPException(401, "this link is used up; `pi-gateway token --link` makes one")
        return await self._issue(request, token)

    async def trade(self, request: Request) -> Response:
        """Exchange the gateway's token for a credential."""
        config = self._config()
        if not config.is_token(request.auth):  # Or a credential could outlive its revocation.
            raise HTTPException(403, "only the gateway's own token can sign a browser in")
        return await self._issue(request, config.token)

    async def sign_out(self, request: Request) -> Ended:
        """End the credential that this request was sent with."""
        await self._browsers.end(id_of(request.auth), revoking=False)
        return {"ok": True}

    async def revoke(self, request: Request) -> Ended:
        """End a browser's credential, and have that browser erase what it has kept."""
        await self._browsers.end(request.path_params["id"], revoking=True)
        return {"ok": True}

    async def _redeem(self, code: str, token: str) -> bool:
        return is_valid(code, token) and await self._store.put_if_absent(USED_CODES, code, True)

    async def _issue(self, request: Request, token: str | None) -> Response:
        name = browser_name(request.headers.get("user-agent", ""))
        answer = SignedIn(ok=True, token=token and await self._browsers.add(name, token))
        return JSONResponse(answer, headers={"Cache-Control": "no-store"})
