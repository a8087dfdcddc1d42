"""What the gateway says about changes to a conversation."""

from ...core import Phrase

NEW = Phrase("🆕 New conversation.", "🆕 已开始新对话。")
NOTHING_RUNNING = Phrase("Nothing is running.", "当前没有任务在运行。")
STOPPING = Phrase("Stopping.", "正在停止。")
STOPPED_WITH_WAITING = Phrase(
    "Stopping. Still waiting: {count}. `/stop all` drops those too.",
    "正在停止。还有 {count} 条消息在排队，`/stop all` 可以一并取消。",
)
MODELS = Phrase(
    "This chat uses `{model}`. Choose with `/model NAME`, or `/model default`:\n{names}",
    "这个对话使用 `{model}`。用 `/model 名称` 或 `/model default` 切换：\n{names}",
)
MODEL_SET = Phrase("This chat now uses `{model}`.", "这个对话现在使用 `{model}`。")
WHICH_MODEL = Phrase(
    "That does not name exactly one model, so nothing changed. Try: {names}",
    "没有唯一对应的模型，未作更改。可选：{names}",
)
THINKING_LEVELS = Phrase(
    "Thinking is `{level}`. This model offers: {levels}. Set it with `/think LEVEL`.",
    "当前思考强度为 `{level}`。这个模型支持：{levels}。用 `/think 级别` 设置。",
)
THINKING_SET = Phrase("Thinking is now `{level}`.", "思考强度已设为 `{level}`。")
NOTHING_TO_COMPACT = Phrase("The history is too short to compact.", "历史记录还很短，无需压缩。")
COMPACTED = Phrase(
    "Compacted from {before:,} tokens to about {after:,}.",
    "已从 {before:,} 个 token 压缩到约 {after:,} 个。",
)
