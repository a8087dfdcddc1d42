"""What the gateway says about access, and about edits that it cannot apply."""

from ...core import Phrase

PAIRING = Phrase(
    "I only talk to people my owner has approved. Your id is `{id}` and your code is `{code}`, "
    "valid for an hour. The owner lets you in with:\n```\npi-gateway pairing approve {channel} "
    "{code}\n```",
    "我只和所有者批准的人对话。你的 ID 是 `{id}`，配对码是 `{code}`，一小时内有效。"
    "请所有者运行：\n```\npi-gateway pairing approve {channel} {code}\n```",
)
PAIRED = Phrase(
    "You are approved. Send your message again, or /help.",
    "已获批准。请重新发送消息，或发送 /help。",
)
COMMAND_EDITED = Phrase(
    "Editing a command does not run it. Send it as a new message.",
    "编辑命令不会执行它，请作为新消息发送。",
)
AGENT_EDITED = Phrase(
    "An edit cannot move a message to another agent. Send it as a new message.",
    "编辑无法把消息转给另一个助手，请作为新消息发送。",
)
