"""Following a report in a terminal or through a pipe."""

import json
import queue
import sys
import threading
from pathlib import Path
from typing import Any, get_args

import click

from ...core import Client, printable
from .settings import Format

SUFFIXES = {f".{each}": each for each in get_args(Format)} | {".markdown": "md", ".htm": "html"}

_LINES_AHEAD = 1000


class TerminalSession:
    """Prints one report's events and sends it the lines that the person types.

    For an interactive report, a thread reads the input. Lines are sent in the order typed.
    """

    def __init__(self, client: Client, id: str, out: Path | None, *, as_json: bool) -> None:
        self._client = client
        self._id = id
        self._path = f"/api/reports/{id}"
        self._out = out
        self._as_json = as_json
        self._interactive = False
        self._writing = False
        self._shown = self._last_section = ""
        self._lines: queue.Queue[str | None] = queue.Queue(_LINES_AHEAD)

    def add_sources(self, names: list[str]) -> bool:
        """Add sources and name those that were skipped. Return False if none could be read."""
        answer = self._client.call("POST", f"{self._path}/sources", {"sources": names})
        for each in answer.get("skipped", []):
            click.echo(f"Skipped {printable(each)}", err=True)
        return bool(answer.get("added", True))

    def run(self, *, resuming: bool) -> int:
        """Follow the report, and return the exit code: 0 once it is finished or saved."""
        if resuming:
            self._client.call("POST", f"{self._path}/resume")
        self._interactive = self._client.call("GET", self._path)["interactive"]
        if self._interactive:
            threading.Thread(target=self._read_lines, daemon=True).start()
        last: dict[str, Any] = {}
        try:
            while (last := self._follow()).get("type") == "question" and not self._closed():
                if (line := self._next_line()) is None:
                    break
                self._client.call("POST", f"{self._path}/input", {"text": line})
        except KeyboardInterrupt:
            self._client.call("POST", f"{self._path}/pause")
            last = {"type": "interrupted"}
        finally:  # Also when the gateway is lost, which is when the id is needed most.
            if not _is_whole(last):
                hint = f"Saved. Take it up with: pi-gateway report --resume {self._id}"
                click.echo(f"\n{hint}", err=True)
        is_saved = (
            last.get("type") == "question" and not self._client.call("GET", self._path)["error"]
        )
        return 0 if _is_whole(last) or is_saved else 1

    def _closed(self) -> bool:
        return bool(self._client.call("GET", self._path)["closed"])

    def _read_lines(self) -> None:
        """Read input lines. One that comes during writing interrupts it; others are queued."""
        try:
            for line in self._client.lines(prompt=False):
                if self._writing and self._lines.empty():
                    self._writing = False
                    self._client.call("POST", f"{self._path}/input", {"text": line})
                else:
                    self._lines.put(line)
        except Exception as error:
            click.echo(f"Error: {error}", err=True)
        self._lines.put(None)

    def _next_line(self) -> str | None:
        if sys.stdin.isatty() and not self._as_json:
            click.echo("> ", nl=False)
        return self._lines.get()

    def _follow(self) -> dict[str, Any]:
        """Print events until the work stops, and return the last one."""
        event: dict[str, Any] = {}
        for event in self._client.events(f"{self._path}/events"):
            if event["type"] == "status":
                self._writing = event["state"] == "writing"
            if self._as_json:
                click.echo(
                    json.dumps(event, ensure_ascii=False).translate(
                        {0x2028: r"\u2028", 0x2029: r"\u2029", 0x85: r"\u0085"}
                    )
                )
            else:
                self._show(event)
            if event["type"] == "final":
                self._deliver(event["content"], is_whole=_is_whole(event))
            elif "error" in event:
                click.echo(f"Error: {printable(event['error'])}", err=True)
        self._writing = False
        return event

    def _show(self, event: dict[str, Any]) -> None:
        kind, text = event["type"], printable(event.get("content", ""))
        if kind == "section" and self._interactive:
            return self._print_new_text(text)
        if kind in ("section", "status", "final"):
            return self._print_new_text("") if "error" in event else None
        self._print_new_text("")
        # Unattended, standard output is the report alone.
        aside = not self._interactive
        if kind == "question":
            text = text.replace(
                f"/report resume {self._id}", f"pi-gateway report --resume {self._id}"
            )
            text += "".join(f"\n  {n}. {each}" for n, each in enumerate(event["options"], 1))
        return click.secho(text, err=aside, dim=kind == "thinking", bold=kind == "question")

    def _print_new_text(self, text: str) -> None:
        """Print the part of a section's text that is not on the screen yet."""
        if text and text == self._last_section:
            return
        if self._shown and not text.startswith(self._shown):
            click.echo("\n")
            self._shown = ""
        click.echo(text[len(self._shown) :], nl=False)
        self._shown, self._last_section = text, text or self._last_section

    def _deliver(self, markdown: str, *, is_whole: bool) -> None:
        asked = self._client.call("GET", self._path)["format"]
        out = self._out
        if asked != "md" and not (out and SUFFIXES[out.suffix.lower()] == asked):
            out = (out or Path(f"report-{self._id}")).with_suffix(f".{asked}")
        if out is None:
            return None if self._as_json else click.echo(printable(markdown))
        data = self._client.call("GET", f"{self._path}/file.{SUFFIXES[out.suffix.lower()]}")
        try:
            out.write_bytes(data)
        except OSError as error:
            raise click.ClickException(
                f"cannot write {out}: {error.strerror}; use --resume {self._id}"
            ) from None
        return click.echo(f"Wrote {out}" + ("" if is_whole else ", which is unfinished"), err=True)


def _is_whole(event: dict[str, Any]) -> bool:
    """Return whether an event carries a finished report."""
    return event.get("type") == "final" and not event["metadata"].get("unfinished")
