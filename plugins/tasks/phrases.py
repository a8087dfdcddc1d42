"""The texts that task mode shows to people, in English and Chinese."""

from ...core import Phrase

MENU = Phrase(
    "Choose how to give tasks:\n\n1. Fast: a fixed format, with no model call\n"
    "2. Smart: your own words\n\nAnswer 1 or 2. {leave}",
    "请选择任务输入模式：\n\n1. 快速模式：固定格式，不调用模型\n"
    "2. 智能模式：自然语言\n\n请输入 1 或 2。{leave}",
)
LEAVE_CHAT = Phrase("/task exit leaves.", "发送 /task exit 退出。")
LEAVE_TERMINAL = Phrase("Ctrl-D leaves.", "按 Ctrl-D 退出。")
FAST_BUTTON = Phrase("Fast", "快速模式")
SMART_BUTTON = Phrase("Smart", "智能模式")
FAST = Phrase(
    "⚡ Fast mode. Write `contact:message`, or `post:text` for your feed. /task shows the menu.",
    "⚡ 快速模式。发消息：`联系人:内容`；发朋友圈：`朋友圈:内容`。/task 返回菜单。",
)
SMART = Phrase(
    "🧠 Smart mode. Say what you want done. /task shows the menu.",
    "🧠 智能模式。请直接说要做什么。/task 返回菜单。",
)
LEFT = Phrase("You have left task mode.", "已退出任务模式。")
IDLED = Phrase(
    "Task mode ended while you were away, so this goes to the agent.",
    "任务模式因长时间未使用已退出，这条消息将交给助手。",
)

UNCLEAR = Phrase(
    "❌ The input was unclear: no task could be made of it.",
    "❌ 无法理解您的输入，没有识别出任务。",
)
UNREACHABLE = Phrase(
    "❌ The model could not be reached, so the input was not read: {cause}",
    "❌ 无法连接模型，未能识别您的输入：{cause}",
)
UNUSABLE = Phrase(
    "❌ The model's answer made no sense, so the input stays unclear.",
    "❌ 模型的回答无法使用，未能理解您的输入。",
)
TRY_AGAIN = Phrase("Say it another way ({count}/{most}).", "请换个说法再试（{count}/{most}）。")
BACK_TO_MENU = Phrase("Back to the menu.", "返回模式选择。")
CONFIRM = Phrase(
    "Not all of this is in your own words. Go ahead?\n\n{what}\n\n1. Yes\n2. No",
    "其中有些内容不是您的原话。要执行吗？\n\n{what}\n\n1. 是\n2. 否",
)
NOT_DONE = Phrase("Nothing was done.", "没有执行任何操作。")
GONE = Phrase("that kind of task is no longer available", "这类任务已不可用")

OUTCOME = Phrase(
    "Status: {status} · Time: {seconds:.2f} s", "状态：{status} · 耗时：{seconds:.2f} 秒"
)
COMPLETED = Phrase("completed", "成功")
NOT_SENT_YET = Phrase("not sent yet", "等待发送")
FAILED = Phrase("failed", "失败")
CANCELLED = Phrase("cancelled", "已取消")

WILL_SEND = Phrase("Send to {name}:", "发给 {name}：")
WILL_POST = Phrase("Publish on your feed:", "发布到朋友圈：")
WILL_ASK = Phrase("Hand it to the agent.", "交给助手处理。")
SENT = Phrase("✅ Sent to {name}.", "✅ 已发给 {name}。")
POSTED = Phrase("✅ Posted.", "✅ 已发布。")
QUEUED = Phrase(
    "⏳ Queued: it goes out as soon as {to} can be reached.", "⏳ 已排队，{to} 可用时会立即发出。"
)
UNDELIVERED = Phrase(
    "{to} refused it, or its channel is off; see `pi-gateway status`.",
    "{to} 拒收，或者该渠道未启用；详见 `pi-gateway status`。",
)
UNKNOWN_CONTACT = Phrase(
    'There is no contact "{name}", so nothing was sent.', "没有联系人“{name}”，未发送任何内容。"
)
NEAR = Phrase("Did you mean {names}?", "您是指 {names} 吗？")
ADD_CONTACTS = Phrase(
    "Contacts are listed in `plugins.config.tasks.contacts`.",
    "联系人列在 `plugins.config.tasks.contacts` 中。",
)
NO_FEED = Phrase(
    "There is no feed to post to; set `plugins.config.tasks.feed`.",
    "还没有可发布的位置，请设置 `plugins.config.tasks.feed`。",
)
TEXT_ONLY = Phrase(
    "❌ Tasks carry only text, so nothing was sent.", "❌ 任务只能携带文字，未发送任何内容。"
)
EXIT_WORDS = ("exit", "quit", "退出")
NOT_A_MODE = Phrase(
    "Those words were not run as a task. Choose a mode first, and then send them again.",
    "这些文字没有作为任务执行。请先选择模式，然后再发送一次。",
)
