"""Runs WeCom's own Node SDK against the stand-in on loopback, and fails if they disagree."""

import json
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from platforms.wecom import BOT_ID, SECRET, WeCom
from platforms.wecom_content import INVALID

from pi_gateway.gateway.testing import eventually

SECONDS = 20


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"wecom: FAILED: {what}: expected {wanted!r:.200}, found {found!r:.200}")
    print(f"wecom: {what}")


def converse(platform: WeCom, reported: Callable[[str], object]) -> None:
    expect("a wrong secret is refused", "853000" in str(reported("refused")), True)
    expect("subscribes", (reported("subscribed"), platform.subscriptions), (True, 1))

    platform.say("你好")
    expect("meets the limits on length and strangers", reported("replied"), [INVALID, 846607])
    stream, proactive, card = platform.shown()
    found = stream.earlier, stream.text, platform.spinning
    expect("receives and streams", found, (["half"], "echo: 你好", {}))
    expect("sends proactively", proactive.styles, [("bold", "proactive")])
    expect("sends a card", dict(card.buttons), {"Yes": "yes"})
    for key, is_nested in (("yes", True), ("again", False)):
        platform.press(card, key, is_nested=is_nested)
        expect("updates the card", (card.text, card.buttons), (f"pressed {key}", {}))

    platform.say("hello", group=True, mention=True)
    expect("hears a group", reported("group"), [platform.group, 600039])

    file = "季度 报告.bin", os.urandom(1_200_000)
    platform.say("", file=file)
    reported("returned")
    expect("downloads, decrypts and uploads in chunks", platform.shown()[-1].file, file)

    # The SDK drops its connection after two pings that it does not see answered.
    eventually(lambda: sum(each["cmd"] == "ping" for each in platform.frames) > 3, SECONDS)
    expect("has its pings answered", platform.subscriptions, 1)
    platform.say("evict")
    expect("is evicted by a second client", (reported("evicted"), platform.evictions), (True, 1))


def main() -> None:
    lines = queue.Queue[str]()

    def reported(step: str) -> object:
        try:
            name, value = json.loads(lines.get(timeout=SECONDS))
        except queue.Empty:
            name, value = "nothing", None
        if name != step:
            sys.exit(f"wecom: FAILED: the SDK was to report {step}, and reported {name}")
        return value

    with WeCom() as platform:
        script = Path(__file__).with_name("client.mjs")
        command = ["node", script, platform.config()["websocketUrl"], BOT_ID, SECRET]
        # Without the proxy variables, the SDK's downloads stay on loopback.
        environment = {"PATH": os.environ["PATH"]}
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as node:
            threading.Thread(target=lambda: [*map(lines.put, node.stdout)], daemon=True).start()
            try:
                converse(platform, reported)
            finally:
                node.kill()


if __name__ == "__main__":
    main()
