"""What the gateway says when a platform will not take a message."""

from ...core import Phrase

TEXT_REFUSED = Phrase(
    "⚠️ The platform refused a message of mine. Ask me to put it differently, or to send it as a "
    "file.",
    "⚠️ 平台拒收了我的一条消息。可以让我换个说法，或者改用文件发送。",
)
REST_REFUSED = Phrase(
    "⚠️ The platform refused the rest of that message. Ask me to put it differently, or to send it "
    "as a file.",
    "⚠️ 平台拒收了那条消息的其余部分。可以让我换个说法，或者改用文件发送。",
)
FILE_REFUSED = Phrase(
    "⚠️ The platform refused a file that I tried to send.", "⚠️ 平台拒收了我要发送的一个文件。"
)
