"""What the memory plugin says to people."""

from ...core import Phrase

MEMORY = Phrase("Memory", "记忆")
HELP_MEMORY = Phrase("show or change what is remembered", "查看或修改记住的内容")
HELP_SEARCH = Phrase("search earlier conversations", "搜索以前的对话")

# Marks

NOTED = Phrase("📝 Noted: {text}", "📝 已记下：{text}")
NOTED_FOR_PROJECT = Phrase(
    "📝 Noted for the project {name}: {text}", "📝 已记下（仅用于项目 {name}）：{text}"
)
REPLACING = Phrase("It replaces:", "它取代了：")
FORGOT = Phrase("🗑 Forgotten: {text}", "🗑 已忘记：{text}")
FULL = Phrase(
    "⚠️ Not saved, because memory is full. The agent has been asked to merge notes first: {text}",
    "⚠️ 记忆已满，这条没有保存。已要求助手先合并笔记：{text}",
)

# Where a note came from

SOURCE = Phrase("{who} on {channel}", "{who}，{channel}")
TYPED = Phrase("typed", "手动添加")
AGENT = Phrase("the agent", "助手")
AGENT_FOR = Phrase("the agent for {name}", "助手替 {name} 记下")
FROM_IMPORT = Phrase("imported", "导入")
FROM_FILE = Phrase("imported from {name}", "导入自 {name}")

# /memory

NOT_UNDERSTOOD = Phrase("Nothing changed. It takes:", "未作更改。可以这样用：")
USAGE = Phrase(
    "- `/memory add TEXT`, `/memory edit NUMBER TEXT`, `/memory forget NUMBER`, `/memory clear`\n"
    "- `/memory everywhere NUMBER` makes a project's note apply outside it too.\n"
    "- `/memory export`, and `/memory import` with a Markdown file\n"
    "- `/memory link` shares memory with another account of yours; `/memory unlink` ends that.",
    "- `/memory add 内容`、`/memory edit 编号 内容`、`/memory forget 编号`、`/memory clear`\n"
    "- `/memory everywhere 编号` 让某个项目的笔记在别处也生效。\n"
    "- `/memory export` 导出；`/memory import` 加上 Markdown 文件即可导入。\n"
    "- `/memory link` 与你的另一个账号共用记忆；`/memory unlink` 取消。",
)
HINT = Phrase("`/memory help` says how to change them.", "`/memory help` 会说明如何修改。")
NO_NOTES = Phrase("There are no notes yet.", "还没有笔记。")
OF_PERSON = Phrase("Your notes", "你的笔记")
OF_GROUP = Phrase("This group's notes", "这个群的笔记")
OF_PROJECT = Phrase("Only in {name}", "仅用于 {name}")
USED = Phrase("{size:,} of {budget:,} characters", "已用 {size:,} / {budget:,} 个字符")
NOT_LISTED = Phrase(
    "{count} older notes are not listed. `/memory export` has all of them.",
    "还有 {count} 条较早的笔记未列出，`/memory export` 可以导出全部。",
)
OVER_BUDGET = Phrase(
    "⚠️ The notes are over their budget, so the agent is not shown the oldest {count}. They are "
    "kept. It is asked to merge notes with your next message. You can also forget some, or raise "
    "`budgetCharacters` in the config.",
    "⚠️ 笔记超出了额度，最早的 {count} 条不会给助手看，但仍然保留。你下次发消息时，助手会被要求"
    "合并笔记。你也可以删除一些，或者调高配置中的 `budgetCharacters`。",
)
KNOWN = Phrase("That is already noted.", "这条已经记下了。")
NOTE_LENGTH = Phrase(
    "Nothing was saved: a note needs a text, of at most {most} characters.",
    "没有保存：笔记不能为空，且最多 {most} 个字符。",
)
TOO_MANY = Phrase(
    "Nothing was saved, because that would make more than {most:,} notes.",
    "没有保存，因为笔记会超过 {most:,} 条。",
)
NO_SUCH = Phrase(
    "There is no such note, so nothing changed. /memory lists them.",
    "没有这条笔记，未作更改。/memory 会列出所有笔记。",
)
GONE = Phrase(
    "That note has been changed or forgotten since, so nothing was done.",
    "这条笔记已被修改或删除，因此未作任何操作。",
)
WHICH = Phrase(
    "Several notes fit, so nothing changed. Give its number:\n\n{lines}",
    "有多条笔记符合，未作更改。请给出编号：\n\n{lines}",
)
CLEAR_SURE = Phrase(
    "This removes all {count} notes for good. To go on, send `/memory clear yes`.",
    "这会永久删除全部 {count} 条笔记。确定的话请发送 `/memory clear yes`。",
)
CLEARED = Phrase("🗑 Notes forgotten: {count}.", "🗑 已忘记 {count} 条笔记。")
CLEAR_NOT_YOURS = Phrase("Only an owner can clear a group's notes.", "只有所有者可以清空群的笔记。")
NOT_FOR_GUESTS = Phrase("A guest cannot change a group's notes.", "访客不能修改群的笔记。")
NOBODY_WATCHES = Phrase(
    "Notes can be changed only while a person is in the chat to see it.",
    "只有当有人在对话中能看到时，才可以修改笔记。",
)

# Export and import

EXPORTED = Phrase("Notes in this file: {count}.", "这个文件包含 {count} 条笔记。")
IMPORTED = Phrase(
    "📝 Notes imported: {count}. Already known: {known}. /memory lists them.",
    "📝 已导入 {count} 条笔记，另有 {known} 条原本就有。/memory 会列出它们。",
)
IMPORT_HOW = Phrase(
    "There was nothing to import. Send a Markdown file with `/memory import` as its caption, or "
    "put the text on the lines after the command.",
    "没有可导入的内容。请发送 Markdown 文件并附上 `/memory import`，或者把文字写在命令的下一行。",
)
PATH_NOT_YOURS = Phrase(
    "That file cannot be imported by its path. Attach it instead.",
    "不能按路径导入这个文件，请直接发送文件。",
)
TOO_DEEP = Phrase(
    "Nothing was imported: a list is nested more than ten deep.", "没有导入：列表嵌套超过了十层。"
)
NO_FILE = Phrase("Nothing was imported: {name} cannot be read.", "没有导入：无法读取 {name}。")
TOO_LARGE = Phrase("Nothing was imported: {name} is over 1 MB.", "没有导入：{name} 超过了 1 MB。")
NOT_TEXT = Phrase(
    "Nothing was imported: {name} is not text. Save it as Markdown in UTF-8.",
    "没有导入：{name} 不是文本，请另存为 UTF-8 编码的 Markdown。",
)

# Links

TOKEN_HOLDER = Phrase("the web chat and the terminal", "网页聊天和终端")
LINK_IN_PRIVATE = Phrase("Accounts are linked in a direct chat.", "请在私聊中关联账号。")
LINK_CODE = Phrase(
    "Send `/memory link {code}` from your other account within {minutes} minutes.\n\n"
    "Give it to nobody else. Whoever uses it can read your notes and your direct chats.",
    "请在 {minutes} 分钟内用你的另一个账号发送 `/memory link {code}`。\n\n"
    "不要交给任何人：使用它的人可以看到你的笔记和私聊内容。",
)
NO_SUCH_CODE = Phrase(
    "That code is wrong, used or too old. `/memory link` on your other account gives a new one.",
    "这个关联码有误、已用过或已过期。请在另一个账号上发送 `/memory link` 重新获取。",
)
SAME_PERSON = Phrase(
    "That code is from this account, or from one that is linked to it already.",
    "这个关联码来自当前账号，或来自已经关联的账号。",
)
LINK_SURE = Phrase(
    "This lets {accounts} read your notes and your direct chats. Only if that is you, send "
    "`/memory link {code} yes`.",
    "这会让 {accounts} 看到你的笔记和私聊内容。只有那是你本人时，才发送"
    " `/memory link {code} yes`。",
)
LINKED = Phrase(
    "🔗 Memory and search are shared with {accounts}.", "🔗 记忆和搜索与 {accounts} 共用。"
)
UNLINKED = Phrase("This account is linked to no other.", "这个账号没有与其他账号关联。")
STILL_LINKED = Phrase(
    "Because of `links` in the config, this account is still linked to {accounts}.",
    "由于配置中的 `links`，这个账号仍与 {accounts} 关联。",
)

# /search

SEARCH_HOW = Phrase(
    "Give some words: `/search staging database`. To narrow it, add `since:2026-03-01`, "
    "`until:2026-04`, `since:7d` or `on:yesterday`.",
    "请给出关键词，例如 `/search 测试数据库`。可以加上 `since:2026-03-01`、`until:2026-04`、"
    "`since:7d` 或 `on:昨天` 来限定日期。",
)
BAD_DATE = Phrase(
    "{text} is not a date. Write the year first, as in 2026-03-31 or 2026-03.",
    "{text} 不是日期。请把年份写在最前面，例如 2026-03-31 或 2026-03。",
)
NOTHING_FOUND = Phrase("Nothing was found.", "没有找到。")
INDEXING = Phrase(
    "Some conversations are not indexed yet, so there may be more.",
    "还有一些对话尚未建立索引，结果可能不全。",
)
RESUME_HOW = Phrase(
    "`/search resume NUMBER` goes on in a result's session.",
    "用 `/search resume 编号` 可以回到某条结果所在的会话。",
)
RESUMED = Phrase("↩️ Back in the session: {title}", "↩️ 已回到会话：{title}")
SEARCH_NOT_FOR_GUESTS = Phrase(
    "A guest cannot search a group's earlier conversations.", "访客不能搜索群里以前的对话。"
)
