"""Moving files to and from WeChat's file servers, where each has an AES key of its own."""

import base64
import hashlib
import json
import secrets
from collections.abc import AsyncGenerator
from contextlib import aclosing
from urllib.parse import urlencode

import anyio
import httpx2
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from ...core import Undeliverable, image_type
from .api import BotApi, Item, Json, unreachable

UNTRANSCRIBED = "untranscribed"
"""The ref of a voice note that has neither a transcript nor a format that can be transcribed."""

_NO_TRANSCRIPT = (
    "微信没有提供这条语音的文字，请再说一遍或改为打字。"
    "WeChat gave no transcript of this voice note; say it again, or type it."
)
_TENCENT_HOSTS = (".qq.com", ".wechat.com")
_UPLOAD_TYPES = {Item.IMAGE: 1, Item.VIDEO: 2, Item.FILE: 3}
_PADDING = PKCS7(128)
_TRANSFER_SECONDS = 120


def ref_of(media: Json, hex_key: object = None) -> str:
    """Return the ``Attachment.ref`` for an item's ``media``. A picture may give ``hex_key``."""
    fields = media.get("full_url"), media.get("encrypt_query_param"), media.get("aes_key"), hex_key
    return json.dumps([each if isinstance(each, str) else "" for each in fields])


class Media:
    """Uploads and downloads for one bot. The file servers are never given its token."""

    def __init__(self, api: BotApi, cdn_url: str) -> None:
        self._api = api
        self._cdn_url = cdn_url

    async def download(self, ref: str) -> AsyncGenerator[bytes, None]:
        """Yield a file's content, decrypted."""
        if ref == UNTRANSCRIBED:
            raise Undeliverable(_NO_TRANSCRIPT)
        full_url, parameter, base64_key, hex_key = json.loads(ref)
        try:
            async with aclosing(self._fetch(self._download_url(full_url, parameter))) as chunks:
                if not (base64_key or hex_key):  # Some pictures are not encrypted.
                    async for chunk in chunks:
                        yield chunk
                    return
                cipher, padding = _aes(_key(base64_key, hex_key)).decryptor(), _PADDING.unpadder()
                async for chunk in chunks:
                    yield padding.update(cipher.update(chunk))
                yield padding.update(cipher.finalize()) + padding.finalize()
        except (ValueError, httpx2.InvalidURL):
            raise Undeliverable("WeChat's address or key for the file is not valid") from None

    def _download_url(self, full_url: str, parameter: str) -> str:
        """Return where a file is. An address in a message may lead only to WeChat's own servers."""
        url = httpx2.URL(full_url)
        is_tencent = url.scheme == "https" and url.host.endswith(_TENCENT_HOSTS)
        if is_tencent or full_url.startswith((f"{self._api.root}/", f"{self._cdn_url}/")):
            return full_url
        if not parameter:
            raise Undeliverable("the file is not on one of WeChat's servers")
        return f"{self._cdn_url}/download?{urlencode({'encrypted_query_param': parameter})}"

    async def _fetch(self, url: str) -> AsyncGenerator[bytes, None]:
        try:
            async with self._api.http.stream("GET", url, timeout=_TRANSFER_SECONDS) as response:
                _check(response)
                async for chunk in response.aiter_bytes():
                    yield chunk
        except httpx2.HTTPError as error:
            raise unreachable(error) from None

    async def upload(self, to: str, name: str, data: bytes) -> Json:
        """Upload a file, and return the item that shows it as a picture, a video or a file.

        Sound goes as a file, because WeChat accepts a bot's voice note and does not show it.
        """
        kind = Item.VIDEO if name.lower().endswith(".mp4") else Item.FILE
        kind = Item.IMAGE if image_type(data) else kind
        key, file_key = secrets.token_bytes(16), secrets.token_hex(16)
        encrypted, digest = await anyio.to_thread.run_sync(_encrypted_and_digest, data, key)
        place = await self._api.call(
            "getuploadurl",
            filekey=file_key,
            media_type=_UPLOAD_TYPES[kind],
            to_user_id=to,
            rawsize=len(data),
            rawfilemd5=digest,
            filesize=len(encrypted),
            no_need_thumb=True,
            aeskey=key.hex(),
        )
        media = {
            "encrypt_query_param": await self._post(self._upload_url(place, file_key), encrypted),
            # With the key's bytes in place of its hex digits, the app shows a grey picture.
            "aes_key": base64.b64encode(key.hex().encode()).decode(),
            "encrypt_type": 1,
        }
        if kind == Item.IMAGE:
            return {"type": kind, "image_item": {"media": media, "mid_size": len(encrypted)}}
        if kind == Item.VIDEO:
            return {"type": kind, "video_item": {"media": media, "video_size": len(encrypted)}}
        described = {"media": media, "file_name": name, "len": str(len(data))}
        return {"type": kind, "file_item": described}

    def _upload_url(self, place: Json, file_key: str) -> str:
        if url := place.get("upload_full_url"):
            return str(url).strip()
        if not (parameter := place.get("upload_param")):
            raise Undeliverable("WeChat gave no address to upload the file to")
        query = urlencode({"encrypted_query_param": parameter, "filekey": file_key})
        return f"{self._cdn_url}/upload?{query}"

    async def _post(self, url: str, encrypted: bytes) -> str:
        headers = {"Content-Type": "application/octet-stream"}
        try:
            response = await self._api.http.post(
                url, content=encrypted, headers=headers, timeout=_TRANSFER_SECONDS
            )
        except httpx2.HTTPError as error:
            raise unreachable(error) from None
        _check(response)
        if not (parameter := response.headers.get("x-encrypted-param")):
            raise ConnectionError("WeChat's file server did not confirm the upload")
        return str(parameter)


def _check(response: httpx2.Response) -> None:
    if (status := response.status_code) != 200:
        fault = ConnectionError if status >= 500 or status == 429 else Undeliverable
        raise fault(f"WeChat's file server answered {status}")


def _key(base64_key: str, hex_key: str) -> bytes:
    """Return a key, which in base64 is either its 16 bytes or their hex digits."""
    if hex_key:
        return bytes.fromhex(hex_key)
    decoded = base64.b64decode(base64_key)
    return decoded if len(decoded) == 16 else bytes.fromhex(decoded.decode())


def _aes(key: bytes) -> Cipher[modes.ECB]:
    return Cipher(algorithms.AES128(key), modes.ECB())


def _encrypted_and_digest(data: bytes, key: bytes) -> tuple[bytes, str]:
    cipher, padding = _aes(key).encryptor(), _PADDING.padder()
    encrypted = cipher.update(padding.update(data) + padding.finalize()) + cipher.finalize()
    return encrypted, hashlib.md5(data, usedforsecurity=False).hexdigest()
