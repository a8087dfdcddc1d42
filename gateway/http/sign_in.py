"""Trading a link's code for the token, once."""

from collections.abc import Callable

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ..access.sign_in_codes import is_valid
from ..store import Store
from .bodies import Body, Key, read_body
from .guard import SIGN_IN_PATH

USED_CODES = "sign-in"


class SignInBody(Body):
    code: Key


class SignIn:
    def __init__(self, store: Store, token: Callable[[], str | None]) -> None:
        self._store = store
        self._token = token
        self.routes = [Route(SIGN_IN_PATH, self.sign_in, methods=["POST"])]

    async def sign_in(self, request: Request) -> Response:
        """Trade a sign-in link's code for the token."""
        code, token = (await read_body(request, SignInBody, limit=1024)).code, self._token()
        if token is not None:
            if not is_valid(code, token) or await self._store.get(USED_CODES, code):
                raise HTTPException(
                    401, "this link is used up; `pi-gateway token --link` makes one"
                )
            await self._store.put(USED_CODES, code, True)
        return JSONResponse({"ok": True, "token": token}, headers={"Cache-Control": "no-store"})
