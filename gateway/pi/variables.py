"""The allow-list of variables for a sandboxed pi. A secret cannot be recognised by its name."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from ...core.config.schema import AgentSettings
from .sandbox import settings_folder

PROVIDER_KEY = re.compile(
    r"(ANTHROPIC|OPENAI|GEMINI|DEEPSEEK|MISTRAL|GROQ|CEREBRAS|XAI|OPENROUTER|TOGETHER|FIREWORKS"
    r"|MOONSHOT|KIMI|MINIMAX|ZAI|NVIDIA)_API_KEY"
)

_EVERYDAY = (
    r"PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|LANG|LANGUAGE|LC_\w+|LD_LIBRARY_PATH"
    r"|(?i:(HTTPS?|ALL|NO)_PROXY)|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
    r"|PI_GATEWAY_MODEL_KEY|PI_(CODING_AGENT_DIR|PACKAGE_DIR|OFFLINE|SKIP_VERSION_CHECK|TELEMETRY|CACHE_RETENTION)"
)
_FOR_WRAPPERS = r"DOCKER_(HOST|CONTEXT|CONFIG)|CONTAINER_HOST|XDG_\w+|DBUS_SESSION_BUS_ADDRESS"
# Keyed by the start of the provider's name, since one may come in several regions and plans.
_OF_PROVIDER = {
    "amazon-bedrock": r"AWS_\w+",
    "ant-ling": "ANT_LING_API_KEY",
    "anthropic": r"ANTHROPIC_(?!ADMIN)\w+",
    "azure": r"AZURE_OPENAI_\w+",
    "cloudflare": "CLOUDFLARE_(API_KEY|ACCOUNT_ID|GATEWAY_ID)",
    "github-copilot": "COPILOT_GITHUB_TOKEN",
    "google": "GEMINI_API_KEY",
    "google-vertex": r"GOOGLE_CLOUD_\w+|GCLOUD_PROJECT|GOOGLE_APPLICATION_CREDENTIALS",
    "huggingface": "HF_TOKEN",
    "moonshotai": "MOONSHOT_API_KEY",
    "qwen": r"QWEN_TOKEN_PLAN\w*_API_KEY",
    "vercel": "AI_GATEWAY_API_KEY",
    "xiaomi": r"XIAOMI\w*_API_KEY",
    "zai": r"ZAI\w*_API_KEY",
}
_REFERENCE = re.compile(r"\$\{?(\w+)")
_DEFAULT_PROVIDER = re.compile(r'"defaultProvider"\s*:\s*"([^"]+)"')


def for_sandbox(agent: AgentSettings, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the part of an environment that a sandboxed pi gets. This reads pi's settings."""
    wrapper = [_FOR_WRAPPERS] if agent.sandbox.command else []
    wanted = re.compile("|".join([_EVERYDAY, *wrapper, *_model_keys(agent, environment)]))
    named = {*agent.sandbox.env, *agent.sandbox.command}
    for file in ("models.json", "auth.json"):
        named.update(_REFERENCE.findall(_read(environment, file)))
    return {
        name: value
        for name, value in environment.items()
        if name in named or wanted.fullmatch(name)
    }


def _model_keys(agent: AgentSettings, environment: Mapping[str, str]) -> Iterator[str]:
    models = filter(None, [agent.model, *agent.model_failover.fallbacks])
    providers = [model.partition("/")[0].lower() for model in models]
    if not agent.model and not agent.local_model:
        usual = _DEFAULT_PROVIDER.findall(_read(environment, "settings.json"))
        providers += usual
        if not usual:  # pi will choose by the keys that it finds.
            yield PROVIDER_KEY.pattern
    for provider in providers:
        for stem in (provider, provider.partition("-")[0]):
            yield re.escape(stem.upper().replace("-", "_")) + "_API_KEY"
        yield from (names for start, names in _OF_PROVIDER.items() if provider.startswith(start))


def _read(environment: Mapping[str, str], file: str) -> str:
    with suppress(OSError):
        return (settings_folder(environment) / file).read_text("utf-8", "replace")
    return ""
