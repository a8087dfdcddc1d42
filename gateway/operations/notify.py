"""Telling systemd how the daemon is doing, by the protocol of sd_notify(3)."""

import logging
import os
import socket

import anyio

log = logging.getLogger(__name__)


class Notifier:
    """Sends the daemon's state to systemd, and does nothing unless systemd is listening.

    Creating one removes systemd's variables from the environment, so only the first one works.
    """

    def __init__(self) -> None:
        # Taken out of the environment, so that nothing the agent runs can speak for the daemon.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        microseconds = os.environ.pop("WATCHDOG_USEC", "")
        is_ours = os.environ.pop("WATCHDOG_PID", "") in ("", str(os.getpid()))
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._watchdog_seconds = (
            int(microseconds) / 1e6 if is_ours and microseconds.isdecimal() else 0
        )

    def send(self, state: str) -> None:
        if not self._address:
            return
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.setblocking(False)
                sender.sendto(state.encode(), self._address)
        except OSError as error:
            log.warning("systemd was not told %s: %s", state, error)

    async def feed_watchdog(self) -> None:
        """Ping systemd's watchdog for ever, so that a hung event loop gets the daemon restarted."""
        while self._address and self._watchdog_seconds:
            self.send("WATCHDOG=1")
            await anyio.sleep(self._watchdog_seconds / 3)
