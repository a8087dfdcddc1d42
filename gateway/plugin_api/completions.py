"""One plugin's plain model calls, which the status counts under its name."""

from collections.abc import Callable

from ...core import Completion, Prompt
from ...core.completion import M
from ..completions.service import CompletionService


class PluginCompletions:
    """Implements ``core.Completions`` for one plugin."""

    def __init__(self, service: CompletionService, plugin_id: str) -> None:
        self._service = service
        self._plugin_id = plugin_id

    async def text(
        self, prompt: Prompt, on_text: Callable[[str], None] | None = None
    ) -> Completion:
        with self._service.counted_for(self._plugin_id):
            return await self._service.text(prompt, on_text)

    async def json(
        self, prompt: Prompt, shape: type[M], check: Callable[[M], object] | None = None
    ) -> tuple[M, Completion]:
        with self._service.counted_for(self._plugin_id):
            return await self._service.json(prompt, shape, check)
