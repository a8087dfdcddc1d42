"""Taking up the bot's device at each start, or saying why its stored keys will not do."""

import logging
import secrets
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from ...core import Misconfigured, RateLimited, Storage
from .api import LOG_IN, Homeserver, Json, Rejected, TokenRejected
from .key_store import KeyStore
from .login import check_user, sign_in
from .olm import OlmDevice
from .settings import MatrixSettings
from .signing import PublishedKeys, SigningKey, cross_sign, publish_identity, published_keys

log = logging.getLogger(__name__)

UNSIGNED = "the bot's device is not cross-signed, so apps warn of it or keep their keys from it"

_PROGRESS = "pi_gateway.progress"


class KeysUnusable(Misconfigured):
    """Raised for a device whose keys are lost or out of date. Only a new device mends that."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}; {LOG_IN} to make a new device")
        self.cause = cause


@dataclass
class Cursor:
    """How far the account's events have been read. Its field names are stored."""

    store: str
    """A random name for the store, which its backups share."""
    since: str = ""
    step: int = 0
    """How many times the cursor has been saved."""


class Progress:
    """The cursor, and a copy on the homeserver that shows up a store restored from a backup."""

    def __init__(self, api: Homeserver, storage: Storage, cursor: Cursor, copy: Json) -> None:
        self.cursor = cursor
        self._api = api
        self._storage = storage
        self._copy = copy

    @classmethod
    async def load(cls, api: Homeserver, storage: Storage, *, is_new_device: bool) -> "Progress":
        stored: Any = await storage.get(f"{api.user} cursor")
        cursor = Cursor(**stored) if stored else Cursor(secrets.token_hex(8))
        copy = await api.find(api.account_data(_PROGRESS)) or {}
        if copy.get("store") == cursor.store and copy["step"] > cursor.step:
            cursor.since, cursor.step = copy["since"], copy["step"]  # That much has been answered.
        if is_new_device and not copy:
            cursor.since = ""  # A homeserver that was set up afresh does not know the place.
        return cls(api, storage, cursor, copy)

    def is_ahead_of(self, device: OlmDevice) -> bool:
        return bool(self._copy.get("device") == device.id and self._copy["keys"] > device.version)

    async def save(self, since: str, device: OlmDevice, *, had_events: bool) -> None:
        """Move the cursor. A sync that has brought nothing is not worth a write."""
        keys = {"device": device.id, "keys": device.version}
        self.cursor.since = since
        if had_events or not keys.items() <= self._copy.items():
            self.cursor.step += 1
            await self._storage.put(f"{self._api.user} cursor", asdict(self.cursor))
            self._copy = asdict(self.cursor) | keys
            with suppress(Rejected, RateLimited):  # Messages matter more than this precaution.
                await self._api.put(self._api.account_data(_PROGRESS), self._copy)


async def device_of_token(api: Homeserver) -> str:
    check_user(api, answer := await api.get("/account/whoami"))
    if not answer.get("device_id"):
        raise Misconfigured(f"the access token has no device, which encryption needs; {LOG_IN}")
    return str(answer["device_id"])


async def open_session(
    api: Homeserver, settings: MatrixSettings, storage: Storage
) -> tuple[KeyStore, OlmDevice, Progress]:
    """Sign in if need be, and return the device with its keys published."""
    credential = settings.access_token or settings.password
    assert credential, "the settings check this"
    store = await KeyStore.open(storage, api.user, secret := credential.get_secret_value())
    if settings.access_token:
        return await _take_up(api, settings, storage, store, await device_of_token(api))
    try:
        return await _take_up(api, settings, storage, store, await _resume(api, store, secret))
    except KeysUnusable as error:
        log.warning("matrix: %s; making a new device", error.cause)
    await api.post("/logout", {})
    return await _take_up(api, settings, storage, store, await _sign_in(api, store, secret))


async def _resume(api: Homeserver, store: KeyStore, password: str) -> str:
    """Use the token of the last login while it works, since homeservers allow few logins."""
    if not (last := await store.get("login")):
        return await _sign_in(api, store, password)
    api.token = last["token"]
    try:
        return await device_of_token(api)
    except TokenRejected as error:
        return await _sign_in(api, store, password, last["device"] if error.expired else "")


async def _sign_in(api: Homeserver, store: KeyStore, password: str, device: str = "") -> str:
    device = await sign_in(api, password, device)
    await store.put("login", value={"device": device, "token": api.token})
    return device


async def _take_up(
    api: Homeserver, settings: MatrixSettings, storage: Storage, store: KeyStore, id: str
) -> tuple[KeyStore, OlmDevice, Progress]:
    saved = await store.get("olm")
    is_new = not saved or saved["id"] != id
    progress = await Progress.load(api, storage, is_new_device=is_new)
    device = OlmDevice(api, store, id, None if is_new else saved)
    published = await published_keys(api)
    if id in published.devices and published.devices[id]["keys"] != device.public_keys()["keys"]:
        raise KeysUnusable(
            "the device's encryption keys are not in this gateway's store: "
            "the store is lost, or the token is another program's"
        )
    if progress.is_ahead_of(device):
        raise KeysUnusable(
            "the device's encryption keys have changed since this store was written, "
            "as when a backup is restored"
        )
    if is_new:
        await store.erase("olm")
        await store.erase("megolm")
        await device.save()
    if id not in published.devices:
        await device.publish()
    if not published.is_cross_signed(id):
        with suppress(Rejected):
            key = await _signing_key(api, settings, store, published)
            if key and await cross_sign(api, key, device.public_keys()):
                return store, device, progress
        log.warning("matrix: %s; %s", UNSIGNED, LOG_IN)
    return store, device, progress


async def _signing_key(
    api: Homeserver, settings: MatrixSettings, store: KeyStore, published: PublishedKeys
) -> SigningKey | None:
    """Return the key that signs the account's devices. An identity is made, but never replaced."""
    configured = settings.cross_signing_key and settings.cross_signing_key.get_secret_value()
    keys = [SigningKey(each) for each in (configured, await store.get("signing")) if each]
    if published.has_identity:
        return next((each for each in keys if each.public == published.signing_key), None)
    key = keys[0] if keys else SigningKey()
    await store.put("signing", value=key.secret)
    await publish_identity(api, key)
    return key
