"""Logging to the console and to rotating files, with every known secret masked."""

import json
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import TextIO

from ...core.config.schema import GatewayConfig

_LEVELS = {"debug": 10, "info": 20, "warn": 30, "error": 40}
_STDOUT, _STDERR = 1, 2


@dataclass
class _Label:
    """The turn that log lines name. It is cleared at the end, for tasks that outlive the turn."""

    turn: str | None


_label: ContextVar[_Label | None] = ContextVar("label", default=None)


@contextmanager
def during_turn(id: str) -> Iterator[None]:
    """Name a turn on every line that this task, or one that it starts, logs meanwhile."""
    token = _label.set(label := _Label(id))
    try:
        yield
    finally:
        label.turn = None
        _label.reset(token)


class _Formatter(logging.Formatter):
    redact: Callable[[str], str] = str
    as_json = False

    def format(self, record: logging.LogRecord) -> str:
        # Redact before any escaping, which could disguise a secret.
        text = self.redact(super().format(record))
        turn = self.redact(label.turn) if (label := _label.get()) and label.turn else None
        if self.as_json:
            time = datetime.fromtimestamp(record.created).astimezone()
            entry = {
                "time": time.isoformat(timespec="milliseconds"),
                "level": record.levelname.lower(),
                "logger": record.name,
                "message": text,
            }
            return json.dumps(entry | {"turn": turn} if turn else entry, ensure_ascii=False)
        if turn:
            tag = f"[{turn if turn.isprintable() else ascii(turn)}] "  # A client chose the id.
            text = tag + text.replace("\n", f"\n{tag}")
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname:<7} {text}"


class _LogFile(RotatingFileHandler):
    def __init__(self, path: Path) -> None:
        super().__init__(path, delay=True)
        self.is_console = _is_stderr(path)
        """Whether stderr is this file, as when detached. If so, it has to follow each rotation."""
        self._complained = False

    def _open(self) -> TextIOWrapper:
        descriptor = os.open(self.baseFilename, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        if self.is_console:
            os.dup2(descriptor, _STDOUT)
            os.dup2(descriptor, _STDERR)
        return os.fdopen(descriptor, "a", encoding="utf-8", errors="backslashreplace")

    def handleError(self, record: logging.LogRecord) -> None:
        """Report only the first failure, and without the record, which may hold secrets."""
        if not self._complained:
            self._complained = True
            with suppress(OSError):
                print(f"cannot write {self.baseFilename}: {sys.exception()}", file=sys.stderr)


def _is_stderr(path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(_STDERR), path.stat())
    except OSError:
        return False


class _Outputs:
    def __init__(self, console: TextIO | None = None) -> None:
        self.formatter = _Formatter()
        self.console = logging.StreamHandler(console)
        self.console.setFormatter(self.formatter)
        self.file: _LogFile | None = None
        self.verbose = False


_outputs = _Outputs()


def start_logging(*, verbose: bool = False) -> None:
    """Start logging to the console, until ``configure_logging`` applies a config."""
    _outputs.verbose = verbose
    # Libraries stay at warnings: their lower levels print URLs, and some URLs hold tokens.
    logging.basicConfig(level=logging.WARNING, handlers=[_outputs.console], force=True)
    logging.getLogger("pi_gateway").setLevel(logging.DEBUG if verbose else logging.INFO)


@contextmanager
def logging_to(console: TextIO) -> Iterator[None]:
    """Log afresh during the block, for a daemon that does not have the process to itself."""
    global _outputs
    root, ours = logging.getLogger(), logging.getLogger("pi_gateway")
    outputs, handlers, level = _outputs, root.handlers, ours.level
    _outputs = _Outputs(console)
    root.handlers = [_outputs.console]
    ours.setLevel(logging.INFO)
    try:
        yield
    finally:
        if _outputs.file:
            _outputs.file.close()
        _outputs, root.handlers = outputs, handlers
        ours.setLevel(level)


def configure_logging(settings: GatewayConfig, path: Path, redact: Callable[[str], str]) -> None:
    """Apply a config's log levels, format and file. This is called again after each reload."""
    wanted, usual = settings.logging, settings.gateway.log_level
    _outputs.formatter.redact, _outputs.formatter.as_json = redact, wanted.format == "json"
    console = _outputs.console
    file = _outputs.file = _outputs.file or _LogFile(path)
    file.setFormatter(_outputs.formatter)
    file.maxBytes, file.backupCount = round(wanted.max_mb * 2**20), wanted.max_files
    for handler, level in ((console, usual), (file, wanted.level or usual)):
        handler.setLevel(logging.DEBUG if _outputs.verbose else _LEVELS[level])
    handlers: list[logging.Handler] = [] if file.is_console else [console]
    if wanted.file or file.is_console:
        handlers.append(file)
    logging.getLogger().handlers = handlers
    logging.getLogger("pi_gateway").setLevel(min(handler.level for handler in handlers))
