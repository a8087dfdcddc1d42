"""What the gateway itself says about turns."""

from ...core import Phrase

BACKGROUND_FAILED = Phrase("⚠️ `{label}` did not finish: {cause}", "⚠️ `{label}` 未能完成：{cause}")
TOO_LONG = Phrase("it took over {seconds:g} s", "用时超过 {seconds:g} 秒")
NO_SUCH_AGENT = Phrase("there is no agent {id} in the config", "配置中没有名为 {id} 的助手")
FAILING_OVER = Phrase(
    "⚠️ `{failed}` failed ({cause}), so `{next}` takes over for now.",
    "⚠️ `{failed}` 出错（{cause}），暂时改用 `{next}`。",
)
EMPTY_REPLY = Phrase("the model sent an empty reply", "模型返回了空回复")
NO_ACTIVITY = Phrase("nothing happened for {seconds:g} s", "{seconds:g} 秒内没有任何动静")
INTERNAL_ERROR = Phrase("an internal error; the log has details", "内部错误，详情见日志")
NO_CREDENTIALS = Phrase(
    "pi has no login or key for this model; run `pi-gateway login` on the gateway's machine",
    "pi 没有这个模型的登录信息或密钥，请在网关所在的机器上运行 `pi-gateway login`",
)
DAMAGED_HISTORY = Phrase(
    "this conversation cannot be opened ({cause}); /new starts another",
    "无法打开这个对话（{cause}），发送 /new 可以开始新对话",
)
CONVERSATION_REPAIRED = Phrase(
    "this conversation's stored settings were damaged, so its model, thinking level and role have "
    "been reset. Its history is kept. Please send your message again.",
    "这个对话保存的设置已损坏，模型、思考强度和角色已重置，历史记录仍然保留。请重新发送消息。",
)
STORE_DAMAGED = Phrase(
    "the gateway's store is damaged; run `pi-gateway doctor` on the gateway's machine",
    "网关的数据库已损坏，请在网关所在的机器上运行 `pi-gateway doctor`",
)

PICK = Phrase("Answer with a number.", "请回复数字。")
TYPE = Phrase("Your next message is the answer.", "你的下一条消息将作为回答。")
UNANSWERED = Phrase("no answer", "未回答")
APPROVE = Phrase("🔐 May the agent use `{tool}`?", "🔐 允许助手使用 `{tool}` 吗？")
NOT_ALL_SHOWN = Phrase(
    "⚠️ {count:,} more characters are not shown.", "⚠️ 还有 {count:,} 个字符未显示。"
)
ASKED_BY = Phrase("For `{sender}` in `{chat}`.", "来自 `{chat}` 中的 `{sender}`。")


_TOOL_LABELS = {
    "bash": Phrase("Running a command", "正在运行命令"),
    "read": Phrase("Reading a file", "正在读取文件"),
    "write": Phrase("Writing a file", "正在写入文件"),
    "edit": Phrase("Editing a file", "正在修改文件"),
    "grep": Phrase("Searching files", "正在搜索文件"),
    "find": Phrase("Looking for files", "正在查找文件"),
    "ls": Phrase("Listing a folder", "正在查看文件夹"),
    "send_media": Phrase("Sending a file", "正在发送文件"),
    "send_message": Phrase("Sending a message", "正在发送消息"),
}
_OTHER_TOOL = Phrase("Using {name}", "正在使用 {name}")


def tool_label(name: str) -> Phrase:
    return _TOOL_LABELS.get(name, _OTHER_TOOL)
