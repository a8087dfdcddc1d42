"""What the gateway says when it refuses a message, cannot start on it yet, or stops it."""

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
QUEUED = Phrase(
    "⏳ Got it. Your message is queued behind the current turn.",
    "⏳ 收到，你的消息已排在当前任务之后。",
)
SEVERAL_QUEUED = Phrase(
    "⏳ Got it. {count} messages are queued behind the current turn.",
    "⏳ 收到，{count} 条消息已排在当前任务之后。",
)
SHUTTING_DOWN = Phrase("Not accepted: the gateway is shutting down.", "未接收：网关正在关闭。")
CANNOT_STORE = Phrase(
    "Not accepted: the message cannot be stored ({cause}).", "未接收：无法保存消息（{cause}）。"
)

NOTHING_RUNNING = Phrase("Nothing is running.", "当前没有任务在运行。")
STOPPING = Phrase("Stopping.", "正在停止。")
STOPPED_WITH_WAITING = Phrase(
    "Stopping. Still waiting: {count}. `/stop all` drops those too.",
    "正在停止。还有 {count} 条消息在排队，`/stop all` 可以一并取消。",
)
REPLY_CANCELLED = Phrase("⏹ No more of that reply will be sent.", "⏹ 那条回复的其余部分不再发送。")
OUTPUT_CANCELLED = Phrase(
    "⏹ No more will be sent of the message that begins: {text}",
    "⏹ 这条消息的其余部分不再发送：{text}",
)
REFUSED_DROPPED = Phrase(
    "⏹ Earlier messages that could not be accepted yet: {count}. They will not run, unless the "
    "gateway restarts before they arrive again.",
    "⏹ 之前有 {count} 条消息尚未能接收。它们不会执行，除非网关在它们再次送达之前重启。",
)
REFUSED_WILL_RUN = Phrase(
    "⚠️ Earlier messages that could not be accepted yet: {count}. They will still run when they "
    "arrive again.",
    "⚠️ 之前有 {count} 条消息尚未能接收。它们再次送达时仍会执行。",
)
STOP_NOT_STORED = Phrase(
    "⚠️ The gateway cannot store anything right now; its disk may be full. If it restarts before "
    "that is mended, it will have forgotten this stop.",
    "⚠️ 网关现在无法保存任何内容，磁盘可能已满。如果在恢复之前重启，这次停止不会被记住。",
)
GUEST_STOPS_OWN = Phrase(
    "In a group, a guest can stop only their own request, and none of yours is running.",
    "在群里，访客只能停止自己的请求，而你没有正在运行的请求。",
)
