"""The service that turns voice notes into text."""

from abc import ABC, abstractmethod

from .config.schema import AudioSettings


class Transcriber(ABC):
    """Turns voice notes into text. The gateway uses the first one that a plugin registers."""

    @abstractmethod
    async def transcribe(self, settings: AudioSettings, name: str, data: bytes) -> str:
        """Return the words in an audio file. The text of any exception is shown to the sender.

        ``settings`` is the channel's ``audio`` block, or else ``media.audio``. The call is
        cancelled after its ``timeout_seconds``.
        """
