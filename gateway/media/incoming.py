"""A message's attachments: pictures for the model, files for its workspace, voice as text."""

import base64
import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import anyio

from ...core import (
    Attachment,
    AudioSettings,
    Channel,
    Image,
    Language,
    Message,
    RateLimited,
    Transcriber,
    Undeliverable,
)
from ...core.files import image_type, safe_name
from ...core.messages import well_formed
from ..base.errors import explain
from ..config.snapshot import ConfigSnapshot
from . import phrases
from .workspace import FileProblem, save_received

MAX_IMAGES = 16

_DOWNLOAD_SECONDS = 300
_PAUSES = (1, 3, 10, 0)  # The seconds to wait after each try. Nothing follows the last.
_LONGEST_PAUSE = 60


@dataclass
class Unpacked:
    """A message's downloaded attachments, and a sentence on each one that failed."""

    files: list[Path] = field(default_factory=list)
    spoken: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def under(self, text: str) -> str:
        """Return the person's text, followed by what the model should know of their files."""
        notes = [
            *(f"(voice note) {words}" for words in self.spoken),
            *(f"(attached: {path})" for path in self.files),
            *(f"({problem})" for problem in self.problems),
        ]
        return "\n".join(filter(None, [text, *notes]))


class Unpacker:
    """Fetches one message's files. One that fails spares the others, and a rerun reuses the paths.

    ``images`` collects the pictures that the model is shown, in the order they were unpacked.
    """

    def __init__(
        self,
        message: Message,
        current: Callable[[], ConfigSnapshot],
        workspace: Path,
        language: Language,
    ) -> None:
        self.images: list[Image] = []
        self._message = message
        self._current = current
        self._workspace = workspace
        self._language: Language = language

    async def unpack(self, attachments: Iterable[Attachment]) -> Unpacked:
        found = Unpacked()
        for attachment in attachments:
            name = safe_name(attachment.name)
            try:
                if attachment.voice:
                    found.spoken.append(await self._words_in(attachment, name))
                else:
                    found.files.append(await self._save(attachment, name))
            except FileProblem as problem:
                cause = self._current().redact(str(problem))
                found.problems.append(phrases.NOT_TAKEN(self._language, name=name, cause=cause))
        return found

    async def _words_in(self, voice: Attachment, name: str) -> str:
        config = self._current()
        if not (audio := self._channel().settings.audio or config.settings.media.audio):
            raise FileProblem(phrases.NO_TRANSCRIBER(self._language))
        data = await _fetch(self._channel, voice, self._language)
        if not (words := await _transcribe(config, audio, name, data)):
            raise FileProblem(phrases.NOTHING_HEARD(self._language))
        return words

    async def _save(self, file: Attachment, name: str) -> Path:
        data = await _fetch(self._channel, file, self._language)
        day = datetime.fromtimestamp(self._message.received_at).astimezone().date().isoformat()
        unique = hashlib.sha256(f"{self._message.id}:{file.ref}".encode()).hexdigest()[:8]
        path = Path("uploads", f"{day}-{unique}", name)
        await anyio.to_thread.run_sync(save_received, self._workspace, path, data, self._language)
        if (kind := image_type(data)) and len(self.images) < MAX_IMAGES:
            self.images.append(Image(base64.b64encode(data).decode(), kind))
        return path

    def _channel(self) -> Channel:
        # Looked up for every try, since a reload closes the channel that it replaces.
        if channel := self._current().channels.get(self._message.address.origin):
            return channel
        raise FileProblem("the channel is not enabled")


async def _transcribe(config: ConfigSnapshot, audio: AudioSettings, name: str, data: bytes) -> str:
    transcriber = next(iter(config.services(Transcriber)), None)  # type: ignore[type-abstract]
    if transcriber is None:
        raise FileProblem("the transcription plugin is off")
    try:
        with anyio.fail_after(audio.timeout_seconds):
            return well_formed((await transcriber.transcribe(audio, name, data)).strip())
    except Exception as error:
        raise FileProblem(f"transcription: {explain(error)}") from None


async def _fetch(channel: Callable[[], Channel], file: Attachment, language: Language) -> bytes:
    for pause in _PAUSES:
        try:
            with anyio.fail_after(_DOWNLOAD_SECONDS):
                return await _download(channel(), file, language)
        except (FileProblem, Undeliverable) as error:
            raise FileProblem(explain(error)) from None
        except Exception as error:
            cause = explain(error)
            asked = error.seconds if isinstance(error, RateLimited) else 0
            await anyio.sleep(min(max(pause, asked), _LONGEST_PAUSE) if pause else 0)
    raise FileProblem(cause)


async def _download(channel: Channel, file: Attachment, language: Language) -> bytes:
    mb = channel.settings.media_max_mb
    too_large = FileProblem(phrases.TOO_LARGE(language, mb=mb))
    if file.size > mb * 2**20:
        raise too_large
    data, chunks = bytearray(), channel.download(file)
    try:
        async for chunk in chunks:
            data += chunk
            if len(data) > mb * 2**20:
                raise too_large
    finally:
        if close := getattr(chunks, "aclose", None):
            await close()
    return bytes(data)
