"""What the tests of channels have in common. ``conformance`` offers these by name."""

from typing import Any

from .harness import Gateway, eventually
from .stand_in import StandIn

PIXEL = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010802000000907753de"
    "0000000c49444154789c63f8cfc0000003010100c9fe92ef0000000049454e44ae426082"
)


def connect(gateway: Gateway, platform: StandIn, changes: dict[str, Any] | None = None) -> None:
    """Start the gateway, or start it again, and wait until the channel is connected."""
    if platform.channel not in gateway.config.get("channels", {}):
        # On a slow machine, statuses would come and go among the messages that tests count.
        no_statuses = {"response": {"enabled": False}}
        gateway.configure({"channels": {platform.channel: platform.config()}} | no_statuses)
    platform.attach(gateway.start(changes))
    eventually(lambda: health(gateway, platform)["state"] == "connected")


def health(gateway: Gateway, platform: StandIn) -> Any:
    return next(each for each in gateway.status()["channels"] if each["name"] == platform.channel)


def settle(gateway: Gateway) -> None:
    """Wait until no turn is open and nothing is waiting to be delivered."""

    def idle() -> bool:
        status = gateway.status()
        return not any(status["queue"].values()) and not status["outbox"]["waiting"]

    eventually(idle, 90)
