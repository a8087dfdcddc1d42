"""The interactive chat: a prompt with history, and Markdown that renders as it streams."""

import uuid
from urllib.parse import quote

from prompt_toolkit import PromptSession
from prompt_toolkit.history import FileHistory
from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.segment import Segment
from rich.spinner import Spinner
from rich.text import Text

from ...core import printable
from ...core.questions import APPROVAL_MARK, chosen_option, is_refusal
from ..base.errors import GatewayError
from ..base.home import Home
from .client import Client
from .terminal_markdown import for_terminal
from .turn import turn_events

_PROMPT = [("bold ansicyan", "❯ ")]
_RECALLED_ENTRIES = 6


class _Progress:
    """The end of the preview, as much as fits on the screen, above a spinner."""

    def __init__(self) -> None:
        self.preview: list[str] = []
        self.spinner = Spinner("dots", style="dim")

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        lines = console.render_lines(for_terminal("".join(self.preview)), options, pad=False)
        for line in lines[-max(console.height - 3, 1) :] if self.preview else ():
            yield from line
            yield Segment.line()
        yield self.spinner


class Terminal:
    """An interactive chat with one conversation, which runs one turn at a time."""

    def __init__(self, client: Client, home: Home, session: str) -> None:
        self._client = client
        self._session = session
        self._console = Console(highlight=False)
        typed = home.log.with_name("chat-input")
        typed.touch(mode=0o600)
        self._input: PromptSession[str] = PromptSession(history=FileHistory(typed))

    def converse(self) -> None:
        """Show the last few messages, then read and answer new ones until the person leaves."""
        self._note("/help lists commands. Ctrl-C stops a turn; Ctrl-D or /exit leaves.")
        self._recall()
        while True:
            try:
                text = self._input.prompt(list(_PROMPT)).strip()
                if text in ("/exit", "/quit"):
                    return
                if text:
                    self._console.print()
                    self._take_turn(text)
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            except GatewayError as error:
                self._console.print(Text(f"{error}\n", "red"))

    def _recall(self) -> None:
        path = f"/api/transcript/{quote(self._session, safe='')}?last={_RECALLED_ENTRIES}"
        for entry in self._client.call("GET", path)["entries"]:
            if entry["role"] == "user":
                self._note(f"❯ {entry['text']}")
            elif not entry.get("suppressed"):
                self._console.print(for_terminal(entry["text"]), "", style="dim")

    def _take_turn(self, text: str) -> None:
        progress, id = _Progress(), uuid.uuid4().hex
        with Live(progress, console=self._console, transient=True, refresh_per_second=10) as live:
            for event in turn_events(self._client, self._session, text, id=id):
                match event["type"]:
                    case "delta":
                        progress.preview.append(event["text"])
                    case "reset":
                        progress.preview = []
                    case "message":
                        progress.preview = []
                        self._console.print(for_terminal(event["text"]), "")
                    case "tool" | "status" | "tool_end":
                        label = printable(event.get("label") or event.get("text", ""))
                        progress.spinner.text = Text(label, "dim")
                    case "question":
                        live.stop()
                        self._answer(id, event["text"], event["options"])
                        live.start()
                    case "done" if event["outcome"] == "silent":
                        self._note("(nothing to say)")

    def _answer(self, id: str, question: str, options: list[str]) -> None:
        self._console.print(for_terminal(question), "")
        try:
            answer = ""
            while not _is_answer(answer, question, options):
                answer = PromptSession[str]().prompt("? ").strip()
        except (KeyboardInterrupt, EOFError):
            answer = "/stop"
        still_open = self._client.call("GET", f"/api/messages/{id}").get("question", {})
        if still_open.get("text") != question:
            self._note("That question has timed out.")
            return
        body = {"message": answer, "sessionKey": self._session, "interactive": True}
        self._client.call("POST", "/api/messages", body)

    def _note(self, text: str) -> None:
        self._console.print(Text(printable(text) + "\n", "dim"))


def _is_answer(text: str, question: str, options: list[str]) -> bool:
    if question.startswith(APPROVAL_MARK) and is_refusal(text):
        return True
    return bool(text) and (not options or chosen_option(text, options) is not None)
