"""OpenAI's chat completions API, answered by the agent."""

from ...core import Plugin, PluginContext, PluginSettings


def _create(context: PluginContext, settings: PluginSettings) -> object:
    from .routes import OpenAiApi

    return OpenAiApi(context)


plugin = Plugin(id="openai-api", settings=PluginSettings, create=_create)
