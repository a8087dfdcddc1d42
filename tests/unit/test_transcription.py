"""Which model transcribes a voice note, and how it is told the language."""

import httpx2
import openai
import pytest

from pi_gateway.core import AudioSettings
from pi_gateway.plugins.transcription import request_for


def request(**keys):
    return request_for(AudioSettings.model_validate(keys | {"language": "zh"}))


@pytest.mark.parametrize(
    ("keys", "model", "language"),
    [
        ({"provider": "openai"}, "gpt-transcribe", "languages[]"),
        ({"baseUrl": "https://eu.api.openai.com/v1"}, "gpt-transcribe", "languages[]"),
        ({"provider": "openai", "model": "whisper-1"}, "whisper-1", "language"),
        ({"provider": "openai", "baseUrl": "http://own.test"}, "whisper-1", "language"),
        ({"baseUrl": "http://own.test"}, "whisper-1", "language"),
        ({"baseUrl": "http://a.test", "model": "gpt-transcribe"}, "gpt-transcribe", "languages[]"),
        ({"provider": "groq"}, "whisper-large-v3-turbo", "language"),
    ],
)
def test_only_openai_defaults_to_its_newer_model(keys, model, language):
    assert request(**keys)[1] == {"model": model, language: "zh"}


def test_request_to_openai_is_what_its_own_client_sends():
    sent = []

    def answer(request):
        sent.append((str(request.url), request.read().decode()))
        return httpx2.Response(200, json={"text": ""})

    url, fields = request(provider="openai")
    client = httpx2.Client(transport=httpx2.MockTransport(answer))
    openai.OpenAI(api_key="key", http_client=client).audio.transcriptions.create(
        file=("a.ogg", b""), model="gpt-transcribe", languages=["zh"]
    )
    assert sent[0][0] == url
    assert all(f'name="{name}"\r\n\r\n{value}\r\n' in sent[0][1] for name, value in fields.items())
