"""What the built-in chat commands say."""

from ...core import Phrase

HELP_HELP = Phrase("list the commands", "列出所有命令")
HELP_NEW = Phrase(
    "start afresh, without the history; words after it are the first message",
    "开始新对话，不带之前的记录；后面的文字会作为第一条消息",
)
HELP_STOP = Phrase(
    "stop the current turn; `/stop all` also drops what is waiting",
    "停止当前任务；`/stop all` 还会取消排队的消息",
)
HELP_RETRY = Phrase("take up a turn that failed or was cut short", "继续失败或中断的任务")
HELP_STATUS = Phrase(
    "the project, the model, the context used and what is going on here",
    "查看项目、模型、上下文用量和当前状态",
)
HELP_MODEL = Phrase("show or choose this chat's model", "查看或选择这个对话的模型")
HELP_THINK = Phrase("show or set how hard the model thinks", "查看或设置模型的思考强度")
HELP_COMPACT = Phrase("summarise the history to make room", "压缩历史记录以腾出空间")
HELP_USAGE = Phrase("tokens and cost of this conversation", "这个对话的 token 用量和费用")
HELP_START = Phrase("say hello", "打个招呼")

GREETING = Phrase(
    "👋 Hello! Write to me as you would to a person, and send files if they help. "
    "/new starts afresh, /stop stops me, and /help lists the other commands.",
    "👋 你好！像和人聊天一样给我发消息就行，也可以发文件。"
    "/new 开始新对话，/stop 让我停下，/help 列出其他命令。",
)
UNUSED_WORDS = Phrase(
    "The words after the command were not used. If they are for the agent, send them on their own.",
    "命令后面的文字没有被使用。如果是要告诉助手的，请单独发送。",
)
RETRY_ALONE = Phrase(
    "Nothing was retried, because `/retry` takes no words or files. Send it alone, or send a new "
    "message without it.",
    "没有重试，因为 `/retry` 后面不能带文字或文件。请单独发送它，或者直接发一条新消息。",
)
NOTHING_TO_RETRY = Phrase("There is nothing to retry.", "没有需要重试的任务。")
WORKING = Phrase("working", "处理中")
IDLE = Phrase("idle", "空闲")
IN_LINE = Phrase("number {position} in line", "排在第 {position} 位")
STATUS_PROJECT = Phrase("- Project: {path}", "- 项目：{path}")
STATUS_WORKSPACE = Phrase("- Project: the workspace, {path}", "- 项目：工作区 {path}")
STATUS_BRANCH = Phrase("- Branch: {branch}", "- 分支：{branch}")
STATUS_DETACHED = Phrase("- Branch: none, detached at `{commit}`", "- 分支：无，游离于 `{commit}`")
STATUS_BRANCH_UNKNOWN = Phrase("- Branch: could not be read", "- 分支：无法读取")
STATUS_SESSION = Phrase("- Session: {title}", "- 会话：{title}")
UNTITLED = Phrase("untitled", "未命名")
STATUS_MODEL = Phrase("- Model: `{model}`", "- 模型：`{model}`")
CONTEXT = Phrase(
    "- Context: {share:.0%} used, {tokens:,} of {window:,} tokens",
    "- 上下文：已用 {share:.0%}，{tokens:,} / {window:,} 个 token",
)
CONTEXT_TOKENS = Phrase("- Context: {tokens:,} tokens used", "- 上下文：已用 {tokens:,} 个 token")
CONTEXT_UNCOUNTED = {
    "empty": Phrase("- Context: 0% used, nothing said yet", "- 上下文：已用 0%，还没有内容"),
    "shortened": Phrase(
        "- Context: just shortened, and counted again at the next reply",
        "- 上下文：刚刚缩短，下次回复时重新统计",
    ),
    "unknown": Phrase("- Context: not counted yet", "- 上下文：尚未统计"),
}
STATUS_STEP = Phrase(
    "- Now: {step} for {time} (this turn: {whole})", "- 当前：{step}，已 {time}（本轮共 {whole}）"
)
WITH_DETAIL = Phrase("{line}: {detail}", "{line}：{detail}")
STEPS = {
    "start": Phrase("working on the message", "正在处理消息"),
    "model": Phrase("waiting for the model", "正在等待模型"),
    "tool": Phrase("running {tool}", "正在运行 {tool}"),
    "summary": Phrase("summarising the history", "正在压缩历史记录"),
    "approval": Phrase("waiting for approval of {tool}", "正在等待批准 {tool}"),
    "question": Phrase("waiting for the answer to a question", "正在等待问题的回答"),
    "provider": Phrase("waiting for the provider to recover", "正在等待模型服务恢复"),
}
STEP_COMMAND = Phrase("running a chat command", "正在执行聊天命令")
A_TOOL = Phrase("a tool", "工具")
SECONDS = Phrase("{seconds} s", "{seconds} 秒")
MINUTES = Phrase("{minutes} min {seconds} s", "{minutes} 分 {seconds} 秒")
STATUS = Phrase(
    "- This chat: {state}, {waiting} waiting\n- Prompt layers: {layers}\n"
    "- Up for {hours} h {minutes} min",
    "- 这个对话：{state}，{waiting} 条排队\n- 提示词层：{layers}\n"
    "- 已运行 {hours} 小时 {minutes} 分钟",
)
AT_WORK = Phrase(
    "- The agent `{agent}` is working here; `/{agent} /stop` stops it",
    "- 助手 `{agent}` 正在这里工作；发送 `/{agent} /stop` 可以停止",
)
USAGE = Phrase(
    "This conversation: {used.input:,} tokens in, {used.cached:,} from cache, "
    "{used.output:,} out; ${used.cost:.4f}.",
    "这个对话：输入 {used.input:,} 个 token，缓存 {used.cached:,} 个，"
    "输出 {used.output:,} 个；费用 ${used.cost:.4f}。",
)
USAGE_TODAY = Phrase(
    "Today, in all: {used.tokens:,} tokens; ${used.cost:.4f}.",
    "今天合计：{used.tokens:,} 个 token；费用 ${used.cost:.4f}。",
)
USAGE_OF = Phrase(
    "- {name}: {used.tokens:,} tokens; ${used.cost:.4f}",
    "- {name}：{used.tokens:,} 个 token；${used.cost:.4f}",
)
PERIOD = Phrase("Last {days} days ({first} to {last})", "最近 {days} 天（{first} 至 {last}）")
USAGE_IN_ALL = Phrase(
    "{period}, in all: {used.tokens:,} tokens; ${used.cost:.4f}.",
    "{period}合计：{used.tokens:,} 个 token；费用 ${used.cost:.4f}。",
)
USAGE_ZONE = Phrase(
    "Days begin at midnight on the gateway's machine (UTC{offset}).",
    "每天从网关所在机器的零点算起（UTC{offset}）。",
)
MODELS = Phrase(
    "This chat uses `{model}`. Choose with `/model NAME`, or `/model default`:\n{names}",
    "这个对话使用 `{model}`。用 `/model 名称` 或 `/model default` 切换：\n{names}",
)
MORE_MODELS = Phrase(
    "There are {count:,} more. `/model` with a part of a name finds them.",
    "另有 {count:,} 个。在 `/model` 后面加上名称的一部分即可查找。",
)
HELP_ROLE = Phrase("show or set this chat's role", "查看或设置这个对话的角色")
ROLES = Phrase(
    "The role is `{role}`. Choose with `/role set NAME`: {roles}",
    "当前角色是 `{role}`。用 `/role set 名称` 切换：{roles}",
)
ROLE_SET = Phrase("The role is now `{role}`.", "角色已设为 `{role}`。")
