"""The file server of the WeChat stand-in."""

import base64
import hashlib
import secrets
from urllib.parse import urlencode

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from starlette.responses import Response

from pi_gateway.core import image_type

IMAGE, VOICE, FILE, VIDEO = 2, 3, 4, 5
ITEM_FIELDS = {IMAGE: "image_item", VOICE: "voice_item", FILE: "file_item", VIDEO: "video_item"}
_ITEM_OF_UPLOAD = {1: IMAGE, 2: VIDEO, 3: FILE, 4: VOICE}
_SILK, _OGG = 6, 8


class BadRequest(Exception):
    """Raised for a request that is not as Tencent's client would make it."""


def require(condition, what):
    if not condition:
        raise BadRequest(what)


def encrypted(data, key):
    missing = 16 - len(data) % 16
    return _aes(key).encryptor().update(data + bytes([missing]) * missing)


def _aes(key):
    return Cipher(algorithms.AES(key), modes.ECB())


def _parameter():
    return f"{secrets.token_hex(8)}+/=&"  # It has to be quoted in a URL.


class FileServer:
    """Holds encrypted files. With ``gives_urls`` off, a client has to build their addresses."""

    def __init__(self):
        self.url = ""
        self.gives_urls = True
        self.stored = {}
        self.downloads = 0
        self._announced = {}
        self._uploaded = {}

    def item(self, name, data, *, voice=False):
        """Store a person's file, and return the item that their app would send."""
        key, parameter = secrets.token_bytes(16), _parameter()
        self.stored[parameter] = encrypted(data, key)
        is_picture = image_type(data) and not voice
        # A picture's key is its bytes, and any other file's is their hex digits.
        aes_key = base64.b64encode(key if is_picture else key.hex().encode()).decode()
        media = {"encrypt_query_param": parameter, "aes_key": aes_key}
        if self.gives_urls:
            query = urlencode({"encrypted_query_param": parameter})
            media["full_url"] = f"{self.url}/download?{query}"
        if voice:
            kind, rest = VOICE, {"encode_type": _OGG if data.startswith(b"OggS") else _SILK}
        elif is_picture:
            kind, rest = IMAGE, {}
        elif name.endswith(".mp4"):
            kind, rest = VIDEO, {}
        else:
            kind, rest = FILE, {"file_name": name, "len": str(len(data))}
        return {"type": kind, ITEM_FIELDS[kind]: {"media": media, **rest}}

    def announce(self, body):
        """Answer getuploadurl."""
        require(body["filesize"] == (body["rawsize"] // 16 + 1) * 16, "filesize")
        require(body["no_need_thumb"] and body["media_type"] in _ITEM_OF_UPLOAD, "media_type")
        require(len(bytes.fromhex(body["aeskey"])) == 16, "aeskey")
        self._announced[parameter := _parameter()] = body
        query = urlencode({"encrypted_query_param": parameter, "filekey": body["filekey"]})
        if self.gives_urls:
            return {"upload_full_url": f"{self.url}/upload?{query}"}
        return {"upload_param": parameter}

    async def upload(self, request):
        require("authorization" not in request.headers, "the file server was given the token")
        require(request.headers["content-type"] == "application/octet-stream", "content-type")
        announced = self._announced.pop(request.query_params["encrypted_query_param"])
        require(request.query_params["filekey"] == announced["filekey"], "filekey")
        body, key = await request.body(), bytes.fromhex(announced["aeskey"])
        data = _aes(key).decryptor().update(body)[: announced["rawsize"]]
        require(encrypted(data, key) == body, "the padding")
        require(hashlib.md5(data).hexdigest() == announced["rawfilemd5"], "rawfilemd5")
        self._uploaded[parameter := _parameter()] = announced, data
        self.stored[parameter] = body
        return Response(headers={"x-encrypted-param": parameter})

    async def download(self, request):
        require("authorization" not in request.headers, "the file server was given the token")
        self.downloads += 1
        body = self.stored.get(request.query_params["encrypted_query_param"])
        return Response(status_code=404) if body is None else Response(body)

    def opened(self, item, person):
        """Return the name and content of the file in a bot's item, as the app would show it."""
        kind = item["type"]
        media = (fields := item[ITEM_FIELDS[kind]])["media"]
        announced, data = self._uploaded[media["encrypt_query_param"]]
        require(announced["to_user_id"] == person, "it was uploaded for someone else")
        require(_ITEM_OF_UPLOAD[announced["media_type"]] == kind, "it was uploaded as another type")
        require(media["encrypt_type"] == 1, "encrypt_type")
        is_hex = base64.b64decode(media["aes_key"]) == announced["aeskey"].encode()
        require(is_hex, "the app would show a grey picture: aes_key is not base64 of hex digits")
        if kind == FILE:
            require(fields["len"] == str(len(data)), "len")
            return fields["file_name"], data
        size = fields["mid_size" if kind == IMAGE else "video_size"]
        require(size == announced["filesize"], "the size")
        return "picture" if kind == IMAGE else "video", data
