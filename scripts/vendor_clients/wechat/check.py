"""Runs Tencent's WeChat client against the stand-in, and compares what the two of them saw.

This checks the shapes of the stand-in's messages. It says nothing of quotas or of repeats.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from platforms.wechat import WeChat

from pi_gateway.gateway.pi.install import find_node
from pi_gateway.gateway.testing.conformance import PIXEL
from pi_gateway.gateway.testing.stand_in import Shown

FILES = {"dot.png": PIXEL, "film.mp4": b"sixteen bytes..." * 2, "报告.txt": "数据".encode()}
SILK = b"\x02#!SILK_V3"


class WeChatWithMessages(WeChat):
    """A stand-in whose person writes as soon as a login has made their bot."""

    def write(self) -> list[str]:
        ids = [self.say("你好")]
        ids += [self.say("", file=file) for file in FILES.items()]
        self.files.gives_urls = not self.files.gives_urls  # The uploads get the other form.
        ids.append(self.say("", file=("note", SILK), voice=True))
        return [*ids, self.say("the end", reply_to=Shown(id=ids[0], chat=self.person))]

    def new_bot(self) -> None:
        super().new_bot()
        self.ids = self.write() if self.url else []


def run_client(wechat: WeChat, folder: Path) -> dict:
    for name, data in FILES.items():
        (folder / name).write_bytes(data)
    client = [find_node(), Path(__file__).with_name("client.mjs"), wechat.url, folder]
    done = subprocess.run(
        [*client, *(folder / name for name in FILES)],
        env={"PATH": os.environ["PATH"], "HOME": str(folder)},  # Without proxies or an account.
        input=f"{wechat.digits}\n",
        capture_output=True,
        text=True,
        timeout=120,
    )
    if done.returncode:
        sys.exit(f"wechat: Tencent's client failed:\n{done.stderr}")
    return json.loads((folder / "seen.json").read_text())


def differences(*, gives_urls: bool) -> list[str]:
    with WeChatWithMessages() as wechat, TemporaryDirectory() as folder:
        wechat.throttles, wechat.files.gives_urls = False, gives_urls
        wechat.login_steps = ["wait", "expired", "need_verifycode"]
        seen = run_client(wechat, Path(folder))
    texts = ["你好", "[图片]", "[视频]", "[文件]", "[语音]", "the end"]
    quotes = [None] * 5 + wechat.ids[:1]
    text, *files = wechat.shown()
    seen |= {
        "shown text": [text.text, text.styles],
        "shown files": [each.file for each in files],
        "typing": wechat.typing,
    }
    expected = {
        "token": wechat.token,
        "person": wechat.person,
        "messages": [
            {"id": id, "text": words, "quotes": quoted}
            for id, words, quoted in zip(wechat.ids, texts, quotes, strict=True)
        ],
        "files": [data.hex() for data in (*FILES.values(), SILK)],
        "sentId": text.id,
        "refusal": "sendMessage ret=-2 errmsg=prepare failed",
        "started": 0,
        "expired": -14,
        "shown text": ["你好", [("bold", "你好")]],
        "shown files": list(zip(("picture", "video", "报告.txt"), FILES.values(), strict=True)),
        "typing": {wechat.person: True},
    }
    return [
        f"wechat: {name} should be {value!r}, and is {seen.get(name)!r}"
        for name, value in expected.items()
        if seen.get(name) != value
    ]


if __name__ == "__main__":
    if found := differences(gives_urls=True) + differences(gives_urls=False):
        sys.exit("\n".join(found))
    print("wechat: Tencent's client logs in, polls, decrypts, sends and uploads at the stand-in.")
