"""The secrets of the bot's device, kept in the plugin's storage.

They therefore move with the connection in a cluster, and are in backups. Each is sealed with a key
that comes from the config's token or password, so that the database alone gives none of them away.
"""

import hashlib
import json
import secrets
from typing import Any, Self

import anyio
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from ...core import Storage
from .api import encoded
from .signing import from_base64, to_base64

MAX_UNTRUSTED = 5000

_NONCE_BYTES = 12
_ERASED_AT_ONCE = 200


class KeyStore:
    """Sealed JSON values for one account, each under a name of one or more parts."""

    def __init__(self, storage: Storage, user: str, key: bytes) -> None:
        self.pickle_key = hashlib.sha256(b"pickle" + key).digest()
        """The key for vodozemac, which gives up its state only in encrypted form."""
        self._storage = storage
        self._prefix = f"{user} sealed "
        self._cipher = AESGCM(key)
        self._is_closed = False
        self._user = user
        self._placing = anyio.Lock()

    @classmethod
    async def open(cls, storage: Storage, user: str, credential: str) -> Self:
        if not (salt := await storage.get(f"{user} salt")):
            await storage.put(f"{user} salt", salt := secrets.token_hex(16))
        derive = Scrypt(str(salt).encode(), length=32, n=2**14, r=8, p=1).derive
        return cls(storage, user, await anyio.to_thread.run_sync(derive, credential.encode()))

    async def get(self, *name: str) -> Any:
        """Return a value, or None if there is none or another credential has sealed it."""
        if (stored := await self._storage.get(key := self._key(name))) is None:
            return None
        data = from_base64(str(stored))
        nonce, sealed = data[:_NONCE_BYTES], data[_NONCE_BYTES:]
        try:
            return json.loads(self._cipher.decrypt(nonce, sealed, key.encode()))
        except InvalidTag:
            return None

    async def put(self, *name: str, value: object) -> None:
        """Store a value. None removes it."""
        if self._is_closed:
            raise ConnectionError("the channel is not connected")
        key, nonce = self._key(name), secrets.token_bytes(_NONCE_BYTES)
        sealed = to_base64(nonce + self._cipher.encrypt(nonce, encoded(value), key.encode()))
        await self._storage.put(key, None if value is None else sealed)

    async def put_for(self, kind: str, user: str, *rest: str, value: object) -> None:
        """Store a value that a user has caused, under a name whose second part is their id.

        Anyone on Matrix can send keys, from any number of accounts and devices. The values of all
        who are not trusted therefore share ``MAX_UNTRUSTED`` places, and the oldest gives way.
        """
        name = kind, user, *rest
        if not await self._is_trusted(user) and await self.get(*name) is None:
            async with self._placing:
                place = await self.get("next place") or 0
                old = await self.get("place", str(place))
                if old and not await self._is_trusted(old[1]):
                    await self.put(*old, value=None)
                await self.put("place", str(place), value=name)
                await self.put("next place", value=(place + 1) % MAX_UNTRUSTED)
        await self.put(*name, value=value)

    async def trust(self, user: str) -> None:
        """Keep a user's values from giving way to those of others."""
        if not await self._is_trusted(user):
            await self.put("trusted", user, value=True)

    async def _is_trusted(self, user: str) -> bool:
        return user == self._user or bool(await self.get("trusted", user))

    async def erase(self, kind: str) -> None:
        """Remove every value whose name starts with this part."""
        while found := await self._storage.scan(f"{self._prefix}{kind} ", last=_ERASED_AT_ONCE):
            for key in found:
                await self._storage.put(key, None)

    def close(self) -> None:
        """Refuse further writes, so that a send in flight cannot undo those of the next run."""
        self._is_closed = True

    def _key(self, name: tuple[str, ...]) -> str:
        # Strangers choose some of the parts, which may be long or hold what a database refuses.
        return f"{self._prefix}{name[0]} {hashlib.sha256(encoded(name)).hexdigest()[:32]}"
