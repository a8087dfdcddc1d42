"""The texts that the cron plugin shows to people, in English and Chinese."""

from ...core import Phrase

MISSED = Phrase(
    "⚠️ The job `{id}` was due at {when} and missed its run: {text}",
    "⚠️ 定时任务 `{id}` 应在 {when} 执行，但已错过：{text}",
)
MISSED_WORK = Phrase(
    "⚠️ The job `{id}` was due at {when} and missed its run. `/cron run {id}` runs it now.",
    "⚠️ 定时任务 `{id}` 应在 {when} 执行，但已错过。发送 `/cron run {id}` 可以立即执行。",
)
KEPT = Phrase(
    "The job is kept: `/cron run {id}` runs it again, and `/cron remove {id}` removes it.",
    "任务已保留：发送 `/cron run {id}` 可以重新执行，`/cron remove {id}` 可以删除。",
)
UNFINISHED = Phrase("⚠️ `{id}` did not finish: {cause}", "⚠️ `{id}` 未能完成：{cause}")
USAGE = Phrase(
    "- `/cron add at 18:30 TEXT`, `tomorrow 9am`, `2027-03-01 09:00` or `in 20m`\n"
    "- `/cron add every 2h TEXT` or `every Monday at 9am`\n"
    "- `/cron add 0 9 * * 1-5 TEXT`\n- `/cron list`\n"
    "- `/cron remove ID`, `pause`, `resume`, `run` or `runs`",
    "- `/cron add 18:30 内容`、`明天早上九点`、`2027-03-01 09:00` 或 `20分钟后`\n"
    "- `/cron add 每2小时 内容` 或 `每周一早上九点`\n"
    "- `/cron add 0 9 * * 1-5 内容`\n- `/cron list`\n"
    "- `/cron remove 编号`、`pause`、`resume`、`run` 或 `runs`",
)
ADDED = Phrase("⏰ `{id}` is set for {when}: {text}", "⏰ 已设置 `{id}`，将在 {when} 执行：{text}")
ADDED_REPEATING = Phrase(
    "⏰ `{id}` is set to repeat (`{schedule}`), first on {when}: {text}",
    "⏰ 已设置 `{id}` 重复执行（`{schedule}`），首次在 {when}：{text}",
)
STARTED = Phrase(
    "`{id}` is starting. `/cron runs {id}` shows how it went.",
    "`{id}` 即将开始执行。发送 `/cron runs {id}` 可以查看结果。",
)
DONE = Phrase("Done.", "已完成。")
NO_JOBS = Phrase("There are no jobs.", "没有定时任务。")
NO_RUNS = Phrase("It has not run yet.", "还没有执行过。")
PAUSED = Phrase("paused", "已暂停")
OVER = Phrase("finished", "已结束")
WILL_REMIND = Phrase("Remind you at {when}:", "在 {when} 提醒您：")

OWNERS_ONLY = Phrase("Only an owner can schedule jobs.", "只有所有者可以设置定时任务。")
NO_SUCH_JOB = Phrase("There is no job {id}.", "没有定时任务 {id}。")
TAKEN = Phrase("There is already a job {id}.", "已经有定时任务 {id} 了。")
IN_CONFIG = Phrase(
    "The job {id} is in the config file; change it there.",
    "定时任务 {id} 写在配置文件中，请在那里修改。",
)
TOO_MANY = Phrase("There are {count} jobs already.", "已经有 {count} 个定时任务了。")
NEVER_DUE = Phrase("That time has passed.", "这个时间已经过去了。")
NO_SUCH_AGENT = Phrase("There is no agent {id}.", "没有名为 {id} 的助手。")
STILL_RUNNING = Phrase("The job {id} is still running.", "定时任务 {id} 还在执行。")
CHANGED = Phrase(
    "The job {id} was changed elsewhere, so nothing was done. Look at it again.",
    "定时任务 {id} 已在别处被修改，因此未作任何操作。请重新查看。",
)
HAS_RUN = Phrase(
    "The job {id} has just run, so it was not started again.",
    "定时任务 {id} 刚刚执行过，因此没有再次执行。",
)
INVALID = Phrase("That is no valid job: {cause}", "定时任务无效：{cause}")
TOO_OFTEN = Phrase(
    "Only an owner's jobs may run more often than every {minutes:g} min.",
    "只有所有者的定时任务可以比每 {minutes:g} 分钟一次更频繁。",
)
NO_SUCH_CHANNEL = Phrase("No channel named {name} is on.", "没有启用名为 {name} 的渠道。")
CANNOT_RUN = Phrase("⚠️ The job `{id}` cannot run. {cause}", "⚠️ 定时任务 `{id}` 无法执行。{cause}")
