"""An agent's working folder, as a plugin may use it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import anyio

from ...core import ToolCall, Turn
from ..config.snapshot import ConfigSnapshot
from ..media.incoming import unpack
from ..media.workspace import FileProblem, save_received
from ..pi.guard import FileGuard
from ..turns.runner import TurnRunner


@dataclass(frozen=True)
class PluginWorkspace:
    """Implements ``core.Workspace``."""

    config: Callable[[], ConfigSnapshot]
    runner: TurnRunner
    guard: FileGuard

    @property
    def root(self) -> Path:
        return self.guard.workspace

    def is_private(self, path: Path) -> bool:
        return self.guard.forbids(ToolCall("read", {"path": str(path)}), "/")

    async def save(self, relative: str, data: bytes) -> Path:
        try:
            await anyio.to_thread.run_sync(save_received, self.root, Path(relative), data, "en")
        except FileProblem as problem:
            raise OSError(str(problem)) from None
        return self.root / relative

    async def receive(self, turn: Turn) -> tuple[str, list[Path]]:
        found = await unpack(turn.message, self.config, self.root, turn.language)
        for problem in found.problems:
            if running := self.runner.running(turn.message.id):
                await running.replies.say(running.state.reply("notice", f"⚠️ {problem}"))
        text = "\n".join(filter(None, [turn.message.text, *found.spoken]))
        return text, [self.root / path for path in found.files]
