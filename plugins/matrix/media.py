"""Files in both directions, encrypted where their room is."""

import hashlib
import json
import re
import secrets
from collections.abc import AsyncGenerator
from contextlib import aclosing

import anyio
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from ...core import Attachment, OutgoingFile, Undeliverable, image_type
from .api import Homeserver, Json
from .signing import from_base64, to_base64

_ADDRESS = re.compile(r"mxc://([A-Za-z0-9.:\[\]-]{1,255})/([A-Za-z0-9_-]{1,255})")
_VOICE = "org.matrix.msc3245.voice"


def attachment_in(content: Json) -> Attachment:
    """Return the file of a message. Raises one of MALFORMED if it has none."""
    file = content.get("file")
    ref = {"url": (file or content)["url"]}
    if file:
        ref |= {"key": file["key"]["k"], "iv": file["iv"], "sha256": file["hashes"]["sha256"]}
        if [len(from_base64(ref[name])) for name in ("key", "iv", "sha256")] != [32, 16, 32]:
            raise ValueError("the file's key is malformed")
    if not _ADDRESS.fullmatch(ref["url"]):
        raise ValueError("the file is not on a homeserver")
    size = (content.get("info") or {}).get("size")
    name = str(content.get("filename") or content.get("body") or "file")
    if _VOICE in content and "." not in name:
        name += ".ogg"  # Element names it "Voice message", and transcribers go by the extension.
    return Attachment(
        ref=json.dumps(ref),
        name=name,
        size=size if isinstance(size, int) and size > 0 else 0,
        voice=_VOICE in content,
    )


async def download(api: Homeserver, attachment: Attachment) -> AsyncGenerator[bytes, None]:
    """Yield a file. If an encrypted one has been altered, this raises after its last chunk."""
    ref, digest = json.loads(attachment.ref), hashlib.sha256()
    cipher = None
    if "key" in ref:
        cipher = _aes(from_base64(ref["key"]), from_base64(ref["iv"])).decryptor()
    async with aclosing(api.download(*ref["url"].removeprefix("mxc://").split("/"))) as chunks:
        async for chunk in chunks:
            digest.update(chunk)
            yield cipher.update(chunk) if cipher else chunk
    if cipher and digest.digest() != from_base64(ref["sha256"]):
        raise Undeliverable("the file is not the one that was sent")


async def upload(api: Homeserver, file: OutgoingFile, *, encrypted: bool) -> Json:
    """Store a file on the homeserver, and return the content of the message that shows it."""
    kind = file.mime_type.partition("/")[0]
    kind = "image" if image_type(file.data) else kind if kind in ("audio", "video") else "file"
    content: Json = {
        "msgtype": f"m.{kind}",
        "body": file.name,
        "filename": file.name,
        "info": {"mimetype": image_type(file.data) or file.mime_type, "size": len(file.data)},
        "m.mentions": {},
    }
    if file.mime_type == "audio/ogg":
        # No "org.matrix.msc1767.audio" goes with it: Element X rejects one without a duration.
        content[_VOICE] = {}
    if not encrypted:
        return content | {"url": await api.upload(file.data, content["info"]["mimetype"])}
    data, keys = await anyio.to_thread.run_sync(_encrypt, file.data)
    return content | {"file": keys | {"url": await api.upload(data, "application/octet-stream")}}


def _aes(key: bytes, iv: bytes) -> Cipher[modes.CTR]:
    return Cipher(algorithms.AES(key), modes.CTR(iv))


def _encrypt(plain: bytes) -> tuple[bytes, Json]:
    key, iv = secrets.token_bytes(32), secrets.token_bytes(8) + bytes(8)
    data = _aes(key, iv).encryptor().update(plain)
    web_key = {
        "kty": "oct",
        "alg": "A256CTR",
        "ext": True,
        "key_ops": ["encrypt", "decrypt"],
        "k": to_base64(key).replace("+", "-").replace("/", "_"),
    }
    hashes = {"sha256": to_base64(hashlib.sha256(data).digest())}
    return data, {"v": "v2", "key": web_key, "iv": to_base64(iv), "hashes": hashes}
