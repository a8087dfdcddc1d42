"""An agent's working folder, as a plugin may use it."""

from dataclasses import dataclass
from pathlib import Path

import anyio

from ...core import ToolCall, Turn
from ...core.header import signed
from ...core.quotes import handed_over
from ..media.downloads import Downloads
from ..media.incoming import Unpacker
from ..media.workspace import FileProblem, save_received
from ..pi.guard import FileGuard
from ..turns.preparation import tell_of_files
from ..turns.runner import TurnRunner


@dataclass(frozen=True)
class PluginWorkspace:
    """Implements ``core.Workspace``."""

    downloads: Downloads
    runner: TurnRunner
    guard: FileGuard

    @property
    def root(self) -> Path:
        return self.guard.workspace

    def is_private(self, path: Path) -> bool:
        return self.guard.forbids(ToolCall("read", {"path": str(path)}), "/")

    def holds_private(self, folder: Path) -> bool:
        return self.guard.forbids(ToolCall("grep", {"path": str(folder)}), "/")

    async def save(self, relative: str, data: bytes) -> Path:
        try:
            await anyio.to_thread.run_sync(save_received, self.root, Path(relative), data, "en")
        except FileProblem as problem:
            raise OSError(str(problem)) from None
        return self.root / relative

    async def receive(self, turn: Turn) -> tuple[str, list[Path]]:
        files = Unpacker(turn.message, self.downloads, self.root, turn.language)
        own = await files.unpack(turn.message.attachments)
        others = await files.unpack(handed_over(turn.message))
        if running := self.runner.running(turn.message.id):
            running.state.note_files_taken()
            for found in (own, others):
                await tell_of_files(found, running.state, running.replies)
        forwards = (signed(each) for each in turn.message.quoted if each.kind == "forward")
        quoted = (f"> {line}" for each in (*forwards, *others.spoken) for line in each.splitlines())
        text = "\n".join(filter(None, [turn.message.text, *own.spoken, *quoted]))
        return text, [self.root / path for path in (*own.files, *others.files)]
