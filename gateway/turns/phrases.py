"""What the gateway itself says about turns."""

from typing import Literal

from ...core import Language, Phrase
from ...core.provider_errors import ProviderError
from ..conversations.omissions import Part

BACKGROUND_FAILED = Phrase("⚠️ `{label}` did not finish: {cause}", "⚠️ `{label}` 未能完成：{cause}")
TOO_LONG = Phrase("it took over {seconds:g} s", "用时超过 {seconds:g} 秒")
NO_SUCH_AGENT = Phrase("there is no agent {id} in the config", "配置中没有名为 {id} 的助手")
FAILING_OVER = Phrase(
    "⚠️ `{failed}` failed, so `{next}` takes over for now: {cause}.",
    "⚠️ `{failed}` 出错，暂时改用 `{next}`：{cause}。",
)
SUMMARISED_FOR = Phrase(
    "⚠️ The conversation has been summarised to fit `{model}`, so the agent may have lost details.",
    "⚠️ 为了适应 `{model}`，对话已被压缩成摘要，助手可能丢失了一些细节。",
)
WAITING_FOR_PROVIDER = Phrase(
    "⏳ The model's provider is not answering. Your messages wait for it for up to an hour, so "
    "there is no need to send them again. /stop cancels.",
    "⏳ 模型服务暂时没有响应。你的消息最多会等待一小时，恢复后自动回答，不必重发。"
    "发送 /stop 可以取消。",
)
MESSAGE_LEFT_OUT = Phrase(
    "That message is left out of the conversation. {advice}", "这条消息不会留在对话里。{advice}"
)
LAST_STEP_LEFT_OUT = Phrase(
    "What the agent was last given is left out of the conversation. /retry goes on without it.",
    "助手最后收到的内容不会留在对话里。发送 /retry 可以跳过它继续。",
)
REPEATING = Phrase("the agent kept repeating itself", "助手一直在重复同样的操作")
FLOODING = Phrase("the agent kept sending messages", "助手一直在不停地发消息")
CUT_OFF = Phrase("the answer was cut off at the model's output limit", "回答达到输出上限，被截断了")
NO_ANSWER = Phrase("the model stopped without giving an answer", "模型没有给出回答就停下了")
TOOL_AS_TEXT = Phrase(
    "the model wrote a tool call as text, so the tool did not run",
    "模型把工具调用写成了文字，工具没有运行",
)
EMPTY_REPLY = Phrase("the model sent an empty reply", "模型返回了空回复")
NO_ACTIVITY = Phrase("nothing happened for {seconds:g} s", "{seconds:g} 秒内没有任何动静")
INTERNAL_ERROR = Phrase("an internal error; the log has details", "内部错误，详情见日志")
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

_LEFT_OUT = Phrase(
    "⚠️ From here on, the agent does not see {part}, because {cause}.",
    "⚠️ 因为{cause}，助手从现在起看不到{part}。",
)
WITHOUT_NOTES = Phrase(
    "⚠️ The agent answers this without the notes in /memory. They were left out after an error: "
    "{cause}.",
    "⚠️ 助手这次回答没有使用 /memory 中的笔记。它们是在出错后被去掉的：{cause}。",
)
_TOO_LONG_TO_READ = Phrase("the conversation is too long for the model", "对话对模型来说太长了")
_PARTS: dict[Part | Literal["asides"], Phrase] = {
    "asides": Phrase("what others posted here before this message", "这条消息之前其他人发的内容"),
    "unanswered": Phrase("what it last left unanswered", "上次没能回答的内容"),
    "pictures": Phrase("the earlier pictures", "之前的图片"),
    "latest": Phrase("the last exchange", "上一轮对话"),
    "recent": Phrase("the last eight exchanges", "最近八轮对话"),
    "older": Phrase("anything before the last two exchanges", "最近两轮之前的对话"),
    "everything": Phrase("the conversation so far", "此前的全部对话"),
}


def left_out(part: Part | Literal["asides"], error: ProviderError, language: Language) -> str:
    """Return the notice that a part of the history has been left out because of an error."""
    cause = _TOO_LONG_TO_READ(language) if error.kind == "overflow" else error.cause(language)
    return _LEFT_OUT(language, part=_PARTS[part](language), cause=cause)


_TOOL_LABELS = {
    "bash": Phrase("Running a command", "正在运行命令"),
    "read": Phrase("Reading a file", "正在读取文件"),
    "write": Phrase("Writing a file", "正在写入文件"),
    "edit": Phrase("Editing a file", "正在修改文件"),
    "grep": Phrase("Searching files", "正在搜索文件"),
    "find": Phrase("Looking for files", "正在查找文件"),
    "ls": Phrase("Listing a folder", "正在查看文件夹"),
    "remember": Phrase("Taking a note", "正在记笔记"),
    "forget": Phrase("Removing a note", "正在删除笔记"),
    "search_history": Phrase("Searching earlier conversations", "正在搜索以前的对话"),
    "send_media": Phrase("Sending a file", "正在发送文件"),
    "send_message": Phrase("Sending a message", "正在发送消息"),
}
_OTHER_TOOL = Phrase("Using {name}", "正在使用 {name}")


def tool_label(name: str) -> Phrase:
    return _TOOL_LABELS.get(name, _OTHER_TOOL)


UNUSED_FORWARD = Phrase(
    "This command did not use what you forwarded. Forward it again without the command.",
    "这个命令没有使用你转发的消息。请不带命令再转发一次。",
)
UNUSED_FILES = Phrase(
    "This command did not use the file that came with it. Send it again without the command.",
    "这个命令没有使用随它发来的文件。请不带命令再发送一次。",
)
STARTING_AGAIN = Phrase(
    "🔄 The gateway restarted, so the agent starts on your message again. No tool had run, and "
    "whatever you refused stays refused.",
    "🔄 网关重启了，助手会重新处理你的消息。之前没有执行任何工具，你拒绝过的操作仍然不会执行。",
)
