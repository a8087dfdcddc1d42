"""The variables that pi needs, in a sandbox or a service. A secret cannot be told by its name."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ...core.config.schema import AgentSettings
from .sandbox import settings_folder

PROVIDER_KEY = re.compile(
    r"(ANTHROPIC|OPENAI|GEMINI|DEEPSEEK|MISTRAL|GROQ|CEREBRAS|XAI|OPENROUTER|TOGETHER|FIREWORKS"
    r"|MOONSHOT|KIMI|MINIMAX|ZAI|NVIDIA)_API_KEY"
)

_PI_AND_NETWORK = (
    r"(?i:(HTTPS?|WSS?|SOCKS|ALL|NO)_PROXY)|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
    r"|PI_(CODING_AGENT_DIR|PACKAGE_DIR|OFFLINE|SKIP_VERSION_CHECK|TELEMETRY|CACHE_RETENTION)"
)
_EVERYDAY = (
    r"PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|LANG|LANGUAGE|LC_\w+|LD_LIBRARY_PATH"
    rf"|PI_GATEWAY_MODEL_KEY|{_PI_AND_NETWORK}"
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
    "kimi": "KIMI_(CODE_)?OAUTH_HOST",
    "llama": "LLAMA_(API_KEY|BASE_URL)",
    "moonshotai": "MOONSHOT_API_KEY",
    "qwen": r"QWEN_TOKEN_PLAN\w*_API_KEY",
    "vercel": "AI_GATEWAY_API_KEY",
    "xiaomi": r"XIAOMI\w*_API_KEY",
    "zai": r"ZAI\w*_API_KEY",
}
_OF_ANY_PROVIDER = "|".join([r"\w+_(API_KEY|OAUTH_TOKEN)", *_OF_PROVIDER.values()])
_REFERENCE = re.compile(r"\$\{?(\w+)")
_DEFAULT_PROVIDER = re.compile(r'"defaultProvider"\s*:\s*"([^"]+)"')


def for_sandbox(agent: AgentSettings, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the part of an environment that a sandboxed pi gets. This reads pi's settings."""
    settings = settings_folder(environment)
    return _chosen(agent, environment, settings, [_EVERYDAY, *_model_keys(agent, settings)])


def for_service(agent: AgentSettings, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the part of an environment that pi needs for any model. This reads pi's settings."""
    settings = agent.runtime.agent_dir or settings_folder(environment)
    return _chosen(agent, environment, settings, [_PI_AND_NETWORK, _OF_ANY_PROVIDER])


def _chosen(
    agent: AgentSettings, environment: Mapping[str, str], settings: Path, patterns: list[str]
) -> dict[str, str]:
    """Return the variables that match a pattern, or that pi's settings or the sandbox's name."""
    wanted = re.compile("|".join([*patterns, _FOR_WRAPPERS] if agent.sandbox.command else patterns))
    named = {*agent.sandbox.env, *agent.sandbox.command}
    # Not the workspace's mcp.json, in which the agent could name any variable.
    for file in ("models.json", "auth.json", "mcp.json"):
        named.update(_REFERENCE.findall(_read(settings / file)))
    return {
        name: value
        for name, value in environment.items()
        if name in named or wanted.fullmatch(name)
    }


def _model_keys(agent: AgentSettings, settings: Path) -> Iterator[str]:
    models = filter(None, [agent.model, *agent.model_failover.fallbacks])
    providers = [model.partition("/")[0].lower() for model in models]
    if not agent.model and not agent.local_model:
        usual = _DEFAULT_PROVIDER.findall(_read(settings / "settings.json"))
        providers += usual
        if not usual:  # pi will choose by the keys that it finds.
            yield PROVIDER_KEY.pattern
    for provider in providers:
        for stem in (provider, provider.partition("-")[0]):
            yield re.escape(stem.upper().replace("-", "_")) + "_API_KEY"
        yield from (names for start, names in _OF_PROVIDER.items() if provider.startswith(start))


def _read(file: Path) -> str:
    with suppress(OSError):
        return file.read_text("utf-8", "replace")
    return ""
