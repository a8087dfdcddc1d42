"""A message's attachments: pictures for the model, files for its workspace, voice as text."""

import base64
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import anyio

from ...core import (
    Attachment,
    AudioSettings,
    Image,
    Language,
    Message,
    Transcriber,
)
from ...core.files import image_type, safe_name
from ...core.messages import well_formed
from ..base.errors import explain
from ..config.snapshot import ConfigSnapshot
from . import phrases
from .downloads import Downloads
from .workspace import FileProblem, save_received

MAX_IMAGES = 16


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
        downloads: Downloads,
        workspace: Path,
        language: Language,
    ) -> None:
        self.images: list[Image] = []
        self._message = message
        self._origin = message.address.origin
        self._downloads = downloads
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
                cause = self._downloads.config().redact(str(problem))
                found.problems.append(phrases.NOT_TAKEN(self._language, name=name, cause=cause))
        return found

    async def _words_in(self, voice: Attachment, name: str) -> str:
        config = self._downloads.config()
        channel = config.channels.get(self._origin)
        if not (audio := (channel and channel.settings.audio) or config.settings.media.audio):
            raise FileProblem(phrases.NO_TRANSCRIBER(self._language))
        data = await self._downloads.content(self._origin, voice, self._language)
        if not (words := await _transcribe(config, audio, name, data)):
            raise FileProblem(phrases.NOTHING_HEARD(self._language))
        return words

    async def _save(self, file: Attachment, name: str) -> Path:
        data = await self._downloads.content(self._origin, file, self._language)
        day = datetime.fromtimestamp(self._message.received_at).astimezone().date().isoformat()
        unique = hashlib.sha256(f"{self._message.id}:{file.ref}".encode()).hexdigest()[:8]
        path = Path("uploads", f"{day}-{unique}", name)
        await anyio.to_thread.run_sync(save_received, self._workspace, path, data, self._language)
        if (kind := image_type(data)) and len(self.images) < MAX_IMAGES:
            self.images.append(Image(base64.b64encode(data).decode(), kind))
        return path


async def _transcribe(config: ConfigSnapshot, audio: AudioSettings, name: str, data: bytes) -> str:
    transcriber = next(iter(config.services(Transcriber)), None)  # type: ignore[type-abstract]
    if transcriber is None:
        raise FileProblem("the transcription plugin is off")
    try:
        with anyio.fail_after(audio.timeout_seconds):
            return well_formed((await transcriber.transcribe(audio, name, data)).strip())
    except Exception as error:
        raise FileProblem(f"transcription: {explain(error)}") from None
