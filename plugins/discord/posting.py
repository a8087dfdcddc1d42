"""Creating a message exactly once, however often its sending is tried."""

from contextlib import suppress

from .api import DiscordApi, Json, Rejected, Upload
from .cursors import position_at

# Discord says only that it remembers a nonce for "a few minutes".
_NONCE_SECONDS = 60
_MAX_UNCONFIRMED = 1000


class Poster:
    """Posts messages, and remembers the attempts whose answer never came.

    Discord ignores a prompt repeat by its nonce. Before a later one, the chat is searched for the
    message. What is remembered does not outlive the process.
    """

    def __init__(self, api: DiscordApi, bot_id: str) -> None:
        self._api = api
        self._bot_id = bot_id
        self._latest = 0
        """The id of the last confirmed message, which may say the same as the next one."""
        self._unconfirmed: dict[str, int] = {}
        """By key, the position after which the first attempt would have put its message."""

    async def post(self, path: str, key: str, body: Json, upload: Upload | None = None) -> str:
        """Post to a chat's messages, unless an earlier try with this key did. Return the id."""
        now = self._api.now()
        began = self._unconfirmed.get(key)
        sent = None
        if began is None:
            if len(self._unconfirmed) >= _MAX_UNCONFIRMED:
                del self._unconfirmed[next(iter(self._unconfirmed))]
            self._unconfirmed[key] = max(position_at(now), self._latest)
        elif began < position_at(now - _NONCE_SECONDS):
            sent = await self._find(path, began, body, upload)
        nonce = {"nonce": key[:25], "enforce_nonce": True}
        sent = sent or await self._api.call("POST", path, body | nonce, upload)
        self._unconfirmed.pop(key, None)
        self._latest = max(self._latest, int(sent["id"]))
        return str(sent["id"])

    async def _find(self, path: str, after: int, body: Json, upload: Upload | None) -> Json | None:
        wanted = self._bot_id, body.get("content", "").strip(), [len(upload[1])] if upload else []
        with suppress(Rejected):  # A bot that may not read the chat had better say it twice.
            later: list[Json] = await self._api.call("GET", f"{path}?after={after}&limit=100")
            for each in later:
                sizes = [file["size"] for file in each["attachments"]]
                if (each["author"]["id"], each["content"].strip(), sizes) == wanted:
                    return each
        return None
