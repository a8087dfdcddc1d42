"""Voice notes as text, through a server that speaks OpenAI's audio transcriptions."""

from urllib.parse import urlsplit

import anyio

from ...core import AudioSettings, Plugin, PluginContext, PluginSettings, Transcriber, hookimpl

_PROVIDERS = {
    "groq": ("https://api.groq.com/openai/v1", "whisper-large-v3-turbo"),
    "openai": ("https://api.openai.com/v1", "gpt-transcribe"),
}
# Other servers know OpenAI's first model by name, and not its successor.
_ELSEWHERE = "whisper-1"


class Transcription(Transcriber):
    """The plugin, and the Transcriber that it registers. It keeps no connection between notes."""

    def __init__(self, context: PluginContext, settings: PluginSettings) -> None:
        """Each call brings its own settings, since a channel can have a server of its own."""

    @hookimpl
    async def register_services(self) -> list[Transcriber]:
        return [self]

    async def transcribe(self, settings: AudioSettings, name: str, data: bytes) -> str:
        import httpx2

        url, fields = request_for(settings)
        key = settings.api_key and settings.api_key.get_secret_value()
        # Making a client reads the system's certificates.
        async with await anyio.to_thread.run_sync(httpx2.AsyncClient) as client:
            response = await client.post(
                url,
                headers={"Authorization": f"Bearer {key}"} if key else {},
                data=fields,
                files={"file": (name, data)},
                timeout=None,
            )
        if response.is_error:
            raise OSError(f"{response.status_code} {response.text[:200]}")
        words: str = response.json()["text"]
        return words


def request_for(settings: AudioSettings) -> tuple[str, dict[str, str]]:
    """Return the URL to post a voice note to, and the form's fields beside the file."""
    root, model = _PROVIDERS[settings.provider or "openai"]
    root = settings.base_url or root
    # Its regional servers are subdomains, such as eu.api.openai.com.
    is_openai = f".{urlsplit(root).hostname}".endswith(".api.openai.com")
    if settings.provider != "groq" and not is_openai:
        model = _ELSEWHERE
    fields = {"model": settings.model or model}
    if settings.language:
        takes_list = fields["model"].startswith("gpt-transcribe")
        fields["languages[]" if takes_list else "language"] = settings.language
    return f"{root}/audio/transcriptions", fields


plugin = Plugin(id="transcription", settings=PluginSettings, create=Transcription)
