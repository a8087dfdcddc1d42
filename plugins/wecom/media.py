"""Files: fetching and decrypting those that people send, and uploading the agent's in chunks."""

import base64
import hashlib
import json
import ssl
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from email.message import EmailMessage
from urllib.parse import unquote

import anyio
import httpx2
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from ...core import Attachment, OutgoingFile, Undeliverable, image_type
from .connection import Connection, Json

MAX_FILE_BYTES = 20 * 2**20

_MAX_SHOWN_BYTES = 10 * 2**20
_CHUNK_BYTES = 512 * 2**10
_CHUNK_SECONDS = 60
_PADDED_TO_BITS = 32 * 8


class Downloads:
    """Fetches files by their links, which need no credentials and last five minutes."""

    def __init__(self, tls: ssl.SSLContext) -> None:
        timeout = httpx2.Timeout(30, connect=15)
        self._http = httpx2.AsyncClient(verify=tls, timeout=timeout, follow_redirects=True)

    async def name_of(self, file: Attachment) -> str:
        """Return a file's name, or "". WeCom gives it only in the headers of the download."""
        async with self._get(json.loads(file.ref)[0]) as response:
            headers = EmailMessage()
            headers["Content-Disposition"] = response.headers.get("content-disposition", "")
            return unquote(headers.get_filename(""))

    async def content(self, file: Attachment) -> AsyncGenerator[bytes, None]:
        url, key = json.loads(file.ref)
        async with self._get(url) as response:
            chunks = response.aiter_bytes()
            async for chunk in decrypted(chunks, key) if key else chunks:
                yield chunk

    @asynccontextmanager
    async def _get(self, url: str) -> AsyncIterator[httpx2.Response]:
        """Open a download. No error shows the link, whose query is its signature."""
        try:
            async with self._http.stream("GET", url) as response:
                status = response.status_code
                if response.is_server_error or status == httpx2.codes.TOO_MANY_REQUESTS:
                    raise ConnectionError(f"WeCom's file server answered {status}")
                if not response.is_success:
                    raise Undeliverable(
                        f"WeCom's file server answered {status}; its links last five minutes, so "
                        "send the file again"
                    )
                yield response
        except (httpx2.InvalidURL, httpx2.UnsupportedProtocol):
            raise Undeliverable("WeCom gave a link that is no web address") from None

    async def close(self) -> None:
        await self._http.aclose()


async def decrypted(chunks: AsyncIterator[bytes], key: str) -> AsyncIterator[bytes]:
    """Decrypt AES-256-CBC whose IV is the start of its key, and which is padded to 32 bytes."""
    try:
        secret = base64.urlsafe_b64decode(key + "==")  # WeCom may leave the key's padding off.
        decryptor = Cipher(algorithms.AES256(secret), modes.CBC(secret[:16])).decryptor()
        unpadder = PKCS7(_PADDED_TO_BITS).unpadder()
        async for chunk in chunks:
            yield unpadder.update(decryptor.update(chunk))
        yield unpadder.update(decryptor.finalize()) + unpadder.finalize()
    except ValueError:
        raise Undeliverable("the key that WeCom gave does not decrypt it; send it again") from None


async def upload(connection: Connection, file: OutgoingFile) -> Json:
    """Upload a file, and return the message that shows it."""
    if not file.data:
        raise Undeliverable("WeCom takes no empty file")
    kind, starts = _kind_of(file), range(0, len(file.data), _CHUNK_BYTES)
    digest = await anyio.to_thread.run_sync(lambda: hashlib.md5(file.data, usedforsecurity=False))
    facts = {"type": kind, "filename": file.name, "md5": digest.hexdigest()}
    sizes = {"total_size": len(file.data), "total_chunks": len(starts)}
    begun = await connection.request("aibot_upload_media_init", facts | sizes)
    session = {"upload_id": begun["upload_id"]}
    # The SDK counts from 0, although its types say from 1.
    for index, start in enumerate(starts):
        data = base64.b64encode(file.data[start : start + _CHUNK_BYTES]).decode()
        chunk = session | {"chunk_index": index, "base64_data": data}
        await connection.request("aibot_upload_media_chunk", chunk, seconds=_CHUNK_SECONDS)
    done = await connection.request("aibot_upload_media_finish", session, seconds=_CHUNK_SECONDS)
    return {"msgtype": kind, kind: {"media_id": done["media_id"]}}


def _kind_of(file: OutgoingFile) -> str:
    if len(file.data) > _MAX_SHOWN_BYTES:
        return "file"
    if image_type(file.data) in ("image/png", "image/jpeg", "image/gif"):
        return "image"
    return "video" if file.mime_type == "video/mp4" else "file"
