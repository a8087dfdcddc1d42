"""Signatures on JSON, and the cross-signing by which people's apps trust the bot's device."""

import base64
import secrets
from collections.abc import Callable

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from .api import MALFORMED, Homeserver, Json, encoded


def to_base64(data: bytes) -> str:
    """Return base64 without padding, as Matrix writes it."""
    return base64.b64encode(data).decode().rstrip("=")


def from_base64(text: str) -> bytes:
    """Read either alphabet of base64, with or without padding."""
    return base64.urlsafe_b64decode(text + "==")


def _signable(value: Json) -> Json:
    return {name: each for name, each in value.items() if name not in ("signatures", "unsigned")}


def signed(value: Json, user: str, key_id: str, sign: Callable[[bytes], str]) -> Json:
    """Return a value with one signature, in place of any that it had."""
    bare = _signable(value)
    return bare | {"signatures": {user: {f"ed25519:{key_id}": sign(encoded(bare))}}}


def is_signed(value: Json, user: str, key_id: str, public_key: str) -> bool:
    try:
        signature = from_base64(value["signatures"][user][f"ed25519:{key_id}"])
        # vodozemac's class of this name panics at a key of the wrong length.
        key = Ed25519PublicKey.from_public_bytes(from_base64(public_key))
        key.verify(signature, encoded(_signable(value)))
    except (InvalidSignature, *MALFORMED):
        return False
    return True


class SigningKey:
    """A cross-signing key: a new one, or the one whose ``secret`` is given."""

    def __init__(self, secret: str = "") -> None:
        self.secret = secret or to_base64(secrets.token_bytes(32))
        self._key = Ed25519PrivateKey.from_private_bytes(from_base64(self.secret))
        self.public = to_base64(self._key.public_key().public_bytes_raw())

    def sign(self, value: Json, user: str) -> Json:
        return signed(value, user, self.public, lambda data: to_base64(self._key.sign(data)))

    def described(self, user: str, usage: str) -> Json:
        return {"user_id": user, "usage": [usage], "keys": {f"ed25519:{self.public}": self.public}}


class PublishedKeys:
    """The bot's own keys as its homeserver shows them to everyone."""

    def __init__(self, user: str, answer: Json) -> None:
        self._user = user
        self.devices: Json = answer.get("device_keys", {}).get(user, {})
        self.has_identity = user in answer.get("master_keys", {})
        keys = answer.get("self_signing_keys", {}).get(user, {}).get("keys", {})
        self.signing_key: str = next(iter(keys.values()), "")
        """The public key that signs the account's devices, if it has one."""

    def is_cross_signed(self, device: str) -> bool:
        keys = self.devices.get(device, {})
        return is_signed(keys, self._user, self.signing_key, self.signing_key)


async def published_keys(api: Homeserver) -> PublishedKeys:
    return PublishedKeys(api.user, await api.post("/keys/query", {"device_keys": {api.user: []}}))


async def publish_identity(api: Homeserver, key: SigningKey, auth: Json | None = None) -> None:
    """Give the account an identity whose devices ``key`` signs. Replacing one takes ``auth``.

    The master key is not kept, since all that it ever has to sign is ``key``.
    """
    master, user = SigningKey(), api.user
    keys = {
        "master_key": master.described(user, "master"),
        "self_signing_key": master.sign(key.described(user, "self_signing"), user),
    }
    await api.post("/keys/device_signing/upload", keys | ({"auth": auth} if auth else {}))


async def cross_sign(api: Homeserver, key: SigningKey, device_keys: Json) -> bool:
    """Publish a signature on a device's keys. Return whether the homeserver took it."""
    signatures = {api.user: {device_keys["device_id"]: key.sign(device_keys, api.user)}}
    return not (await api.post("/keys/signatures/upload", signatures)).get("failures")
