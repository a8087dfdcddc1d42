"""What the gateway says about pairings, and about what a guest may not do."""

from ...core import Phrase

PAIRED = Phrase(
    "You are approved. Send your message again, or /help.",
    "已获批准。请重新发送消息，或发送 /help。",
)
PAIRED_AS_GUEST = Phrase(
    "You are approved as a guest: we can talk, and work on files in a folder of your own. "
    "Send your message again, or /help.",
    "已获批准，身份是访客：可以聊天，也可以处理你自己文件夹中的文件。"
    "请重新发送消息，或发送 /help。",
)

HELP = Phrase("let people in, or change what they may do", "批准他人使用，或更改其权限")
USAGE = Phrase(
    "Send /pairing with one of `guest`, `trusted`, `owner`, `refuse` and `revoke`, and then a code "
    "or an id, such as `guest K7M2QX4P`.",
    "发送 /pairing，加上 `访客`、`信任`、`所有者`、`拒绝` 或 `撤销`，再加配对码或 ID，"
    "例如 `访客 K7M2QX4P`。",
)
NOT_IN_GROUP = Phrase(
    "Pairings are private. Send /pairing in a direct chat with me.",
    "配对信息不在群里显示，请私聊发送 /pairing。",
)
UNKNOWN = Phrase(
    "Nobody is waiting or paired as {who}. A request lapses after a day. /pairing lists everyone.",
    "没有与 {who} 对应的申请或配对。申请一天后失效，发送 /pairing 可查看名单。",
)
CODE_CLOSED = Phrase(
    "Nothing has changed, because no open request has the code {who}. A code stops working once "
    "its request is answered or has lapsed. To change someone's rights, use their id, which "
    "/pairing lists.",
    "没有做任何更改：没有配对码为 {who} 的待处理申请。申请处理完或过期后，配对码即失效。"
    "如要更改某人的权限，请使用对方的 ID，发送 /pairing 可查看。",
)
OUT_OF_DATE = Phrase(
    "Nothing was changed, because that request or person has changed since the list was read.",
    "没有做任何更改：读取名单之后，这个申请或这个人的状态已经变了。",
)
NOT_YOURSELF = Phrase(
    "You cannot change your own rights here. Another owner can, or edit `owners` in the config.",
    "不能在这里更改自己的权限。请由另一位所有者操作，或编辑配置中的 `owners`。",
)
OWNERS_NOT_CHANGED = Phrase(
    "Their rights are as before, because the config could not be changed and applied. Check "
    "`owners` in it. {cause}",
    "无法修改并应用配置，对方的权限没有变化。请检查配置中的 `owners`。{cause}",
)
NOBODY = Phrase(
    "Nobody is waiting or paired. Whoever writes to the bot gets a code.",
    "没有等待批准或已配对的人。给机器人发消息的人会收到配对码。",
)
WAITING = Phrase("**Waiting**", "**等待批准**")
APPROVED = Phrase("**Paired**", "**已配对**")
REFUSED = Phrase("**Refused**", "**已拒绝**")
MORE = Phrase("- and {count} more", "- 另有 {count} 人")
LEVELS = {
    "guest": Phrase("guest", "访客"),
    "trusted": Phrase("trusted", "信任"),
    "owner": Phrase("owner", "所有者"),
}
CHANGED = {
    "guest": Phrase(
        "{who} is now a guest, with a folder of their own and no shell.",
        "{who} 现在是访客，只能使用自己的文件夹，不能运行命令。",
    ),
    "trusted": Phrase(
        "{who} is now trusted, and can use the agent with all its tools.",
        "{who} 现在受信任，可以使用助手的全部工具。",
    ),
    "owner": Phrase(
        "{who} is now an owner, with the same rights as you.",
        "{who} 现在是所有者，权限与你相同。",
    ),
    "refuse": Phrase(
        "{who} is refused, and cannot ask again for {days} days.",
        "已拒绝 {who}，{days} 天内不能再次申请。",
    ),
    "revoke": Phrase("{who} is no longer paired or waiting.", "已撤销 {who} 的配对或申请。"),
}
STILL_ADMITTED = Phrase(
    "⚠️ The channel's config also admits them without pairing, in some chats at least. There they "
    "are not a guest, unless the agent has `forGuests` set.",
    "⚠️ 渠道配置仍允许对方不经配对就在部分聊天中使用。除非助手设置了 `forGuests`，"
    "否则对方在那里不受访客限制。",
)
FORMER_OWNER = Phrase(
    "⚠️ What they set up as an owner stays: standing approvals, people they let in, groups' "
    "projects, and scheduled jobs, which still run with all the agent's tools. Check /approvals, "
    "/pairing and /cron.",
    "⚠️ 对方作为所有者时的设置仍然保留：长期批准、批准加入的人、群的项目和定时任务。"
    "这些任务仍可使用助手的全部工具。请查看 /approvals、/pairing 和 /cron。",
)

NOT_FOR_GUESTS_IN_GROUP = Phrase(
    "A guest cannot do that in a group, because the conversation is everyone's.",
    "群里的对话是大家共用的，访客不能这样做。",
)
RETRY_NOT_YOURS = Phrase(
    "The unfinished request was made with other rights than yours, so you cannot retry it.",
    "未完成的请求是以其他权限发出的，你不能重试。",
)
