"""Who sent a request and from which chat, as far as its headers and its user field tell."""

import base64
import json
import re
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from ...core import MAIN_SESSION

_ID = re.compile(r"[\w-]{1,100}", re.ASCII)
_MONGO_ID = re.compile(r"[0-9a-f]{24}")


@dataclass(frozen=True, slots=True)
class Caller:
    """The sender of a request."""

    key: str
    """The key of the chat if it is named. Otherwise the person's own, or the main conversation."""
    person: str = ""
    is_front_end: bool = False
    """Whether it is known to keep several chats, and to send all of a chat's messages each time."""
    names_chat: bool = False
    owner: bool = True

    @property
    def may_be_librechat(self) -> bool:
        """Whether it could be LibreChat behind a proxy that has replaced the User-Agent."""
        return not self.is_front_end and bool(_MONGO_ID.fullmatch(self.person))


def identify(headers: Headers, user: str) -> Caller:
    """Return the caller of a request. Raises 400 if Open WebUI's token for a person is damaged."""
    person, role = _open_webui_user(headers)
    chat = _chat_id(headers.get("x-openwebui-chat-id", ""))
    if person or chat:
        person = person or user
        key = f"open-webui:{person}:{chat}".removesuffix(":")
        return Caller(key, person, True, bool(chat), owner=role in ("", "admin"))
    if chat := _chat_id(headers.get("x-librechat-conversation-id", "")):
        return Caller(f"librechat:{user}:{chat}", user, True, True)
    # LibreChat does not give its name. It calls through LangChain, with its database's user id.
    uses_langchain = headers.get("user-agent", "").startswith("langchainjs-openai/")
    return Caller(user or MAIN_SESSION, user, uses_langchain and bool(_MONGO_ID.fullmatch(user)))


def _chat_id(value: str) -> str:
    """Return a header's value if it is the id of one chat, and otherwise nothing.

    A placeholder that was not filled in is not, nor is ``temporary:SOCKET``, which Open WebUI
    sends for all the temporary chats of a browser tab.
    """
    return value if _ID.fullmatch(value) and value not in ("new", "null", "undefined") else ""


def _open_webui_user(headers: Headers) -> tuple[str, str]:
    """Return the person's id and role in Open WebUI, each of which may be empty."""
    if not (token := headers.get("x-openwebui-user-jwt")):
        return headers.get("x-openwebui-user-id", ""), headers.get("x-openwebui-user-role", "")
    try:  # The signature would add nothing, since the sender has shown the gateway's token.
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        return str(claims["sub"]), str(claims.get("role", ""))
    except (ValueError, LookupError, TypeError, RecursionError):
        raise HTTPException(400, "X-OpenWebUI-User-Jwt is not a JWT with a subject") from None
