"""What the gateway says about changes to a conversation."""

from ...core import Phrase

NEW = Phrase("🆕 New conversation.", "🆕 已开始新对话。")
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
HISTORY_LOST = {
    "everything": Phrase(
        "⚠️ This conversation's history is gone, so the agent no longer remembers what was said "
        "before. Tell it again whatever it needs to know.",
        "⚠️ 这个对话的历史记录已丢失，助手不再记得之前说过的内容。请把需要它知道的事再说一遍。",
    ),
    "latest": Phrase(
        "⚠️ The end of this conversation's history was lost, so the agent may have forgotten the "
        "latest messages. It still has the rest.",
        "⚠️ 这个对话历史记录的末尾已丢失，助手可能忘记了最近的消息，其余内容仍然保留。",
    ),
    "some": Phrase(
        "⚠️ Part of this conversation's history was lost, so the agent may have forgotten some "
        "earlier messages. It still has the rest.",
        "⚠️ 这个对话的部分历史记录已丢失，助手可能忘记了之前的一些消息，其余内容仍然保留。",
    ),
}
NO_FOLDER = Phrase(
    "{folder} is not a folder that I can open, so nothing changed.",
    "{folder} 不是可以打开的文件夹，未作更改。",
)
PRIVATE_FOLDER = Phrase(
    "That folder holds the gateway's own files, so it cannot be a project.",
    "那个文件夹存放着网关自己的文件，不能作为项目。",
)
NO_SANDBOX = Phrase(
    "The sandbox cannot be set up for that folder: {cause}.", "无法为那个文件夹建立沙箱：{cause}。"
)
PROJECT_GONE = Phrase(
    "the folder of the project {name} cannot be used", "项目 {name} 的文件夹无法使用"
)
PROJECT_GONE_CHOICE = Phrase(
    "the folder of the project {name} cannot be used, so nothing was done. Bring it back, or "
    "choose another with /project. Otherwise your next message goes to the agent's own workspace",
    "项目 {name} 的文件夹无法使用，所以没有执行。请恢复它，或用 /project 选择别的项目；"
    "否则你的下一条消息会在助手自己的工作区处理",
)
TRUST_NOT_SAVED = Phrase(
    "pi's trust.json could not be changed: {cause}", "无法修改 pi 的 trust.json：{cause}"
)
NO_SUCH_SESSION = Phrase(
    "That session is no longer here. /sessions lists them.",
    "那个会话已不存在。/sessions 可以列出会话。",
)
OTHER_FORMAT = Phrase(
    "Another version of pi wrote that session. Open it once in an up-to-date pi, and try again.",
    "那个会话由其他版本的 pi 写入。请先用最新的 pi 打开一次，再重试。",
)
NOTHING_TO_FORK = Phrase(
    "Nothing has been said in this session, so there is nothing to fork.",
    "这个会话还没有内容，无法分叉。",
)
FORK_TITLE = Phrase("Fork of {title}", "分叉：{title}")
ATTACHED = Phrase("This conversation is open in a terminal.", "这个对话正在终端里打开。")
DETACHED = Phrase("This conversation is back from the terminal.", "这个对话已从终端返回。")
NO_SUCH_HIT = Phrase(
    "There is no such result to go back to. Search again.", "没有这条结果，请重新搜索。"
)
SESSION_GONE = Phrase(
    "The agent no longer has the session in which that was said.", "助手已经没有那次会话的记录了。"
)
SESSION_NOT_YOURS = Phrase(
    "That session cannot be opened here, since it is not yours alone.",
    "那个会话不只属于你，无法在这里打开。",
)
SESSION_BUSY = Phrase(
    "The agent is at work in that conversation. Try again when it is done.",
    "助手正在那个对话中工作，请等它完成后再试。",
)
IN_OTHER_PROJECT = Phrase(
    "That session is in another project, and only an owner can go there.",
    "那个会话属于另一个项目，只有所有者可以切换过去。",
)
FORK_IN_OTHER_PROJECT = Phrase(
    "That message was sent in another project. Switch to that project first.",
    "那条消息是在另一个项目里发送的。请先切换到那个项目。",
)
