"""What the gateway says when it does not accept a message, or cannot start on it yet."""

from ...core import Phrase

CHAT_FULL = Phrase(
    "Not accepted: {count} messages are already waiting here. Send it again later, or /stop all.",
    "未接收：这个对话已有 {count} 条消息在排队。请稍后重发，或发送 /stop all。",
)
GATEWAY_FULL = Phrase(
    "Not accepted: the gateway's queue is full. Send it again later.",
    "未接收：网关的队列已满，请稍后重发。",
)
IN_LINE = Phrase(
    "⏳ I am busy with other conversations. You are number {position} in line.",
    "⏳ 我正在处理其他对话，你排在第 {position} 位。",
)
SHUTTING_DOWN = Phrase("Not accepted: the gateway is shutting down.", "未接收：网关正在关闭。")
CANNOT_STORE = Phrase(
    "Not accepted: the message cannot be stored ({cause}).", "未接收：无法保存消息（{cause}）。"
)
