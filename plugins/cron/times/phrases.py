"""Why a time is refused, in English and Chinese."""

from ....core import Phrase

UNREAD = Phrase(
    "I cannot read `{words}` as a time. Write a time such as `18:30`, `tomorrow 9am`, `in 20m` or "
    "`2027-03-01 09:00`.",
    "无法把 `{words}` 识别为时间。请写成 `18:30`、`明天早上九点`、`20分钟后` 或 "
    "`2027-03-01 09:00` 这样的形式。",
)
TIME_OR_TEXT = Phrase(
    "Is `{words}` part of the time? If so, write the whole time like `Friday 18:30`, `in 1h30m` or "
    '`9am Asia/Tokyo`. If not, put the reminder in quotes: `{time} "…"`.',
    "`{words}` 是时间的一部分吗？如果是，请把时间写成 `周五18:30`、`90分钟后` 或 "
    "`09:00 Asia/Tokyo` 这样的形式；如果不是，请给提醒内容加上引号：`{time} “…”`。",
)
WHICH = Phrase(
    "`{words}` can mean `{first}` or `{second}`. Write the one that you mean.",
    "`{words}` 可能是 `{first}`，也可能是 `{second}`。请写明是哪一个。",
)
MINUTES_OR_MONTHS = Phrase(
    "`{count}M` can mean minutes or months. Write `{count}m` for minutes. For months, write a "
    "date, or five fields such as `0 9 1 * *`.",
    "`{count}M` 可能是分钟，也可能是月。分钟请写 `{count}m`；月请写具体日期，"
    "或 `0 9 1 * *` 这样的五个字段。",
)
LENGTH_OR_CLOCK = Phrase(
    "`{words}` can be a delay or a time of day. Write it like `in 1h30m` or `at 01:30`.",
    "`{words}` 可能是时长，也可能是时刻。请写成 `90分钟后` 或 `01:30` 这样的形式。",
)
NO_HOUR = Phrase(
    "`{words}` does not say at what time. Add a time such as `09:00` or `6pm`.",
    "`{words}` 没有说明几点。请加上时间，例如 `09:00` 或 `下午六点`。",
)
NO_SUCH_TIME = Phrase("There is no such time as `{words}`.", "`{words}` 这个时间不存在。")
CONTRADICTS = Phrase("The parts of `{words}` do not agree.", "`{words}` 前后矛盾。")
SKIPPED = Phrase(
    "There is no {when} in {zone}, because the clocks go forward then. Choose another time.",
    "{zone} 没有 {when}，因为那时会切换到夏令时。请换一个时间。",
)
TWICE = Phrase(
    "`{words}` comes twice, because the clocks go back then. Write `{first}` or `{second}`.",
    "`{words}` 会出现两次，因为那时夏令时结束。请写 `{first}` 或 `{second}`。",
)
BAD_LENGTH = Phrase(
    "`{words}` is not between a second and ten years.", "`{words}` 不在一秒到十年之间。"
)
BAD_REPEAT = Phrase(
    "I cannot repeat a job `{words}`. Write a duration such as `every 2h`, a time such as "
    "`every Monday at 9am`, or five fields such as `0 9 * * 1-5`.",
    "无法按 `{words}` 重复执行。请写成 `每2小时`、`每周一早上九点`，"
    "或 `0 9 * * 1-5` 这样的五个字段。",
)
REPEATS = Phrase(
    "`{words}` repeats, but a single time is needed here.",
    "`{words}` 是重复的时间，但这里需要单个时间。",
)
SIX_FIELDS = Phrase(
    "`{words}` has six fields, and a cron line has five: minute, hour, day, month and weekday. "
    "If `{sixth}` begins the reminder, put the reminder in quotes.",
    "`{words}` 有六个字段，而 cron 表达式只有五个：分、时、日、月、星期。"
    "如果 `{sixth}` 是提醒内容的开头，请给提醒内容加上引号。",
)
