"""The gateway, as a plugin's command-line command sees it: ``click.pass_obj`` gives one."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any, Protocol


class Client(Protocol):
    """A command-line command's connection to the daemon.

    Any error in one of its methods ends the command with the error's message.
    """

    def connected(self, plugin: str) -> AbstractContextManager[None]:
        """Use the running daemon, or start one for the block. Fails if ``plugin`` is off in it."""

    def lines(self, *, prompt: bool = True) -> Iterator[str]:
        """Yield each line that is typed at a prompt or piped in, skipping blank ones."""

    def call(self, method: str, path: str, body: object = None) -> Any:
        """Send a request with a JSON or bytes body. Return parsed JSON, or else the raw bytes."""

    def events(self, path: str, body: object = None) -> Iterator[dict[str, Any]]:
        """Yield the objects of an event stream, by POST if there is a body and else by GET."""
