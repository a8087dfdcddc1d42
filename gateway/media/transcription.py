"""Voice notes, through a server that speaks OpenAI's audio transcriptions."""

import anyio

from ...core.config.schema import Audio
from ...core.messages import well_formed
from ..base.errors import explain
from .workspace import FileProblem

_ODD_ANSWER = (ValueError, LookupError, TypeError, AttributeError)
_PROVIDERS = {
    "groq": ("https://api.groq.com/openai/v1", "whisper-large-v3-turbo"),
    "openai": ("https://api.openai.com/v1", "whisper-1"),
}


async def transcribe(audio: Audio, name: str, data: bytes) -> str:
    import httpx2

    url, model = _PROVIDERS[audio.provider or "openai"]
    fields = {"model": audio.model or model}
    if audio.language:
        fields["language"] = audio.language
    key = audio.api_key and audio.api_key.get_secret_value()
    try:
        with anyio.fail_after(audio.timeout_seconds):
            # Making a client reads the system's certificates.
            async with await anyio.to_thread.run_sync(httpx2.AsyncClient) as client:
                response = await client.post(
                    f"{audio.base_url or url}/audio/transcriptions",
                    headers={"Authorization": f"Bearer {key}"} if key else {},
                    data=fields,
                    files={"file": (name, data)},
                    timeout=None,
                )
        if response.is_error:
            raise FileProblem(f"transcription: {response.status_code} {response.text[:200]}")
        return well_formed(response.json()["text"].strip())
    except (httpx2.HTTPError, TimeoutError, *_ODD_ANSWER) as error:
        raise FileProblem(f"transcription: {explain(error)}") from None
