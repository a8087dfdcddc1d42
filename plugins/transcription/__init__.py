"""Voice notes as text, through a server that speaks OpenAI's audio transcriptions."""

import anyio

from ...core import AudioSettings, Plugin, PluginContext, PluginSettings, Transcriber, hookimpl

_PROVIDERS = {
    "groq": ("https://api.groq.com/openai/v1", "whisper-large-v3-turbo"),
    "openai": ("https://api.openai.com/v1", "whisper-1"),
}


class Transcription(Transcriber):
    """The plugin, and the Transcriber that it registers. It keeps no connection between notes."""

    def __init__(self, context: PluginContext, settings: PluginSettings) -> None:
        """Each call brings its own settings, since a channel can have a server of its own."""

    @hookimpl
    async def register_services(self) -> list[Transcriber]:
        return [self]

    async def transcribe(self, settings: AudioSettings, name: str, data: bytes) -> str:
        import httpx2

        url, model = _PROVIDERS[settings.provider or "openai"]
        fields = {"model": settings.model or model}
        if settings.language:
            fields["language"] = settings.language
        key = settings.api_key and settings.api_key.get_secret_value()
        # Making a client reads the system's certificates.
        async with await anyio.to_thread.run_sync(httpx2.AsyncClient) as client:
            response = await client.post(
                f"{settings.base_url or url}/audio/transcriptions",
                headers={"Authorization": f"Bearer {key}"} if key else {},
                data=fields,
                files={"file": (name, data)},
                timeout=None,
            )
        if response.is_error:
            raise OSError(f"{response.status_code} {response.text[:200]}")
        words: str = response.json()["text"]
        return words


plugin = Plugin(id="transcription", settings=PluginSettings, create=Transcription)
