"""What the gateway says about access, and about edits that it cannot apply."""

from ...core import Phrase

PAIRING = Phrase(
    "I only talk to people my owner has approved. Your id is `{id}` and your code is `{code}`, "
    "valid for an hour. The owner lets you in with:\n```\npi-gateway pairing approve {channel} "
    "{code}\n```",
    "我只和所有者批准的人对话。你的 ID 是 `{id}`，配对码是 `{code}`，一小时内有效。"
    "请所有者运行：\n```\npi-gateway pairing approve {channel} {code}\n```",
)
REQUEST = Phrase(
    "🔑 Someone asks to be let in. They chose the name themselves, so check the id.",
    "🔑 有人申请使用。名字由对方自己填写，请核对 ID。",
)
ANSWER_HERE = Phrase(
    "- **Guest**: a folder of their own, and no shell\n"
    "- **Trusted**: the agent with all its tools, on your machine\n"
    "- **Owner**: the same rights as you\n\n"
    "To answer by typing, send /pairing guest {code}, or the same with trusted, owner or refuse.",
    "- **访客**：只能使用自己的文件夹，不能运行命令\n"
    "- **信任**：可以在你的机器上使用助手的全部工具\n"
    "- **所有者**：权限与你相同\n\n"
    "也可以发送 /pairing 访客 {code}，或把“访客”换成“信任”“所有者”“拒绝”。",
)
ANSWER_THERE = Phrase(
    "To let them in, run `pi-gateway pairing approve {code}` within the hour.",
    "如要批准，请在一小时内运行 `pi-gateway pairing approve {code}`。",
)
LAST_REQUEST = Phrase(
    "Many requests are unanswered, so I will mention no more until some are answered or a day old.",
    "未处理的申请较多。在其中一些得到处理或满一天之前，不再通知新的申请。",
)
ANSWERS = {
    "guest": Phrase("Guest", "访客"),
    "trusted": Phrase("Trusted", "信任"),
    "owner": Phrase("Owner", "所有者"),
    "refuse": Phrase("Refuse", "拒绝"),
}
COMMAND_EDITED = Phrase(
    "Editing a command does not run it. Send it as a new message.",
    "编辑命令不会执行它，请作为新消息发送。",
)
AGENT_EDITED = Phrase(
    "An edit cannot move a message to another agent. Send it as a new message.",
    "编辑无法把消息转给另一个助手，请作为新消息发送。",
)
CHANNEL_FAILED = Phrase(
    "⚠️ The channel `{channel}` has stopped working, and needs you:",
    "⚠️ 渠道 `{channel}` 已停止工作，需要你来处理：",
)
