"""Times as people type them. The expected values are model-labelled."""

from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pi_gateway.plugins.cron.entries import JobError
from pi_gateway.plugins.cron.times import guess_kind, parse_schedule, split_schedule, time_words_in

ZONE = ZoneInfo("America/New_York")
WEDNESDAY = "2026-12-30 10:15"

TIMES = {
    "9:00 pm": "12-30 21:00",
    "at 9 P.M.": "12-30 21:00",
    "9.30pm": "12-30 21:30",
    "at 09:00": "12-31 09:00",
    "at 03:30": "12-31 03:30",
    "at 9:00": "12-31 09:00",
    "at 11": "12-30 11:00",
    "at 21": "12-30 21:00",
    "12am": "12-31 00:00",
    "12:30 pm": "12-30 12:30",
    "noon": "12-30 12:00",
    "half past nine pm": "12-30 21:30",
    "at 8 in the evening": "12-30 20:00",
    "at 2027-01-05 18:30": "01-05 18:30",
    "at 2027-01-05T18:30": "01-05 18:30",
    "at 2027-01-05T18:30:00Z": "01-05 13:30",
    "2027-01-05 18:30:00+08:00": "01-05 05:30",
    "at 2027-01-05T00:00": "01-05 00:00",
    "in 20M": "12-30 10:35",
    "2027/1/5 6:30 pm": "01-05 18:30",
    "Jan 5 6:30pm": "01-05 18:30",
    "on 5th of January, 2027 at 18:30": "01-05 18:30",
    "Tuesday, Jan 5 at 6pm": "01-05 18:00",
    "25/03 10:00": "03-25 10:00",
    "03/25/2027 10:00": "03-25 10:00",
    "in 1h 30m": "12-30 11:45",
    "in 1h30m": "12-30 11:45",
    "in 30m1h": "12-30 11:45",
    "in 1 hour and 30 minutes": "12-30 11:45",
    "in half an hour": "12-30 10:45",
    "in an hour and a half": "12-30 11:45",
    "in 1.5 hours": "12-30 11:45",
    "in two and a half hours": "12-30 12:45",
    "forty-five minutes from now": "12-30 11:00",
    "in 3 days at 9am": "01-02 09:00",
    "tomorrow at 9": "12-31 09:00",
    "today at 9": "12-30 21:00",
    "9pm tomorrow": "12-31 21:00",
    "at 8 tomorrow evening": "12-31 20:00",
    "tomorrow morning at 7": "12-31 07:00",
    "tonight at 8": "12-30 20:00",
    "tonight at 1am": "12-31 01:00",
    "tonight at midnight": "12-31 00:00",
    "this evening at 4": "12-30 16:00",
    "9am on the 5th of January": "01-05 09:00",
    "this afternoon at 3": "12-30 15:00",
    "day after tomorrow 8am": "01-01 08:00",
    "Friday 3pm": "01-01 15:00",
    "at 3pm on Friday": "01-01 15:00",
    "next Monday 3pm": "01-04 15:00",
    "Wednesday 9am": "01-06 09:00",
    "at 18:00 UTC": "12-30 13:00",
    "tomorrow 9am GMT+8": "12-30 20:00",
    "9am Asia/Tokyo": "12-30 19:00",
    "明天早上九点": "12-31 09:00",
    "明早7点半": "12-31 07:30",
    "明天 9：30": "12-31 09:30",
    "明天９：００ pm": "12-31 21:00",
    "今晚八点": "12-30 20:00",
    "晚上十二点": "12-31 00:00",
    "明天晚上十二点": "01-01 00:00",
    "凌晨一点": "12-31 01:00",
    "后天中午一点": "01-01 13:00",
    "明天下午两点一刻": "12-31 14:15",
    "下午三点零五分": "12-30 15:05",
    "下午三点二十": "12-30 15:20",
    "下周一下午三点半": "01-04 15:30",
    "周五晚上7点": "01-01 19:00",
    "1月5日下午6点30分": "01-05 18:30",
    "二〇二七年一月五号18点": "01-05 18:00",
    "北京时间早上九点": "12-30 20:00",
    "半小时后": "12-30 10:45",
    "一个半小时后": "12-30 11:45",
    "1小时30分钟以后": "12-30 11:45",
    "二十分钟后": "12-30 10:35",
    "三天后早上九点": "01-02 09:00",
}
REPEATS = {
    "every 1h 30m": "every 1h30m",
    "every hour": "every 1h",
    "每隔半小时": "every 30m",
    "every day at 9pm": "cron 0 21 * * *",
    "every evening at 8": "cron 0 20 * * *",
    "at 8:30am every weekday": "cron 30 8 * * 1-5",
    "every Sunday 10:00": "cron 0 10 * * 0",
    "每天早上七点": "cron 0 7 * * *",
    "每周五晚上十二点": "cron 0 0 * * 6",
    "0 9 * * 1-5": "cron 0 9 * * 1-5",
    "@daily": "cron @daily",
}
UNCLEAR = {
    "at 9": "`09:00` or `21:00`",
    "tomorrow at 3": "`03:00` or `15:00`",
    "Friday 3:30": "`03:30` or `15:30`",
    "明天三点": "`03:00` or `15:00`",
    "Friday midnight": "`00:00` or `24:00`",
    "next Friday 3pm": "`2027-01-01 15:00` or `2027-01-08 15:00`",
    "Wednesday 3pm": "`2026-12-30 15:00` or `2027-01-06 15:00`",
    "03/04 10:00": "`2027-03-04 10:00` or `2027-04-03 10:00`",
    "tomorrow": "at what time",
    "明天下午": "at what time",
    "every Monday": "at what time",
    "Feb 30 9am": "no such time",
    "Jan 32 9am": "no such time",
    "2027-13-01 09:00": "no such time",
    "13月1日9点": "no such time",
    "at 25:00": "no such time",
    "at 15:00 am": "do not agree",
    "Monday Jan 5 9am": "do not agree",
    "2027-03-14 02:30": "clocks go forward",
    "at 2027-03-14T02:30": "clocks go forward",
    "2027-11-07 01:30": "`2027-11-07T01:30-04:00` or `2027-11-07T01:30-05:00`",
    "in 0m": "between a second",
    "every 2 days at 9am": "cannot repeat",
    "in 1:30": "a delay or a time of day",
    "soon": "cannot read",
    "in 2 months": "cannot read",
}
EXACT_ONLY_IN_SCRIPTS = [
    ("at 3:30", "12-31 03:30", "`03:30` or `15:30`"),
    ("2027-01-05", "01-05 00:00", "at what time"),
    ("20270105", "01-05 00:00", "at what time"),
    ("1M", "every 1M", "minutes or months"),
    ("in 6M", "12-30 10:21", "minutes or months"),
]


def instant(local):
    return datetime.fromisoformat(local).replace(tzinfo=ZONE).timestamp()


def shown(schedule):
    if schedule.kind != "at":
        return f"{schedule.kind} {schedule.expr}"
    return f"{datetime.fromtimestamp(schedule.after(0, since=0), ZONE):%m-%d %H:%M}"


def split(text, now=WEDNESDAY):
    schedule, rest = split_schedule(text, ZONE.key, instant(now))
    return shown(schedule), rest


def whole(expr, in_chat=False):
    return shown(parse_schedule(guess_kind(expr), expr, ZONE.key, instant(WEDNESDAY), in_chat))


@pytest.mark.parametrize(("typed", "meant"), (TIMES | REPEATS).items())
def test_time_is_read_alike_alone_and_before_a_reminder(typed, meant):
    assert whole(typed) == whole(typed, in_chat=True) == meant
    assert split(f"{typed} take pills") == (meant, "take pills")
    if not typed.isascii():
        assert split(f"{typed}吃药") == (meant, "吃药")


@pytest.mark.parametrize(("typed", "why"), UNCLEAR.items())
def test_unclear_time_is_refused_with_what_is_unclear(typed, why):
    for read in (whole, lambda time: split(f"{time} take pills")):
        with pytest.raises(JobError, match=why):
            read(typed)


@pytest.mark.parametrize(("typed", "meant", "why"), EXACT_ONLY_IN_SCRIPTS)
def test_form_that_is_exact_in_a_script_is_refused_in_a_chat(typed, meant, why):
    assert whole(typed) == meant
    for read in (lambda: whole(typed, in_chat=True), lambda: split(f"{typed} take pills")):
        with pytest.raises(JobError, match=why):
            read()


def test_hour_without_its_zero_is_clear_when_the_morning_comes_first():
    assert split("at 7:30 wake up", now="2026-12-30 22:00") == ("12-31 07:30", "wake up")


@pytest.mark.parametrize(
    ("time", "text"),
    [
        ("in 20m", "3 eggs"),
        ("in 20m", "3pm meeting"),
        ("in 1h", "2 pills"),
        ("in 1h", "3d print"),
        ("in 1h", "5-minute break"),
        ("in 10m", "tomorrow is bin day"),
        ("in 2d", "morning run"),
        ("at 07:00", "morning run"),
        ("at 18:00", "morning prep"),
        ("at 18:00", "tomorrow's agenda"),
        ("at 18:00", "30 push-ups"),
        ("at 18:00", "amazon order"),
        ("at 18:00", "tea time"),
        ("at 18:00", "to call mum"),
        ("at 18:00", "POST the letter"),
        ("in 1h", "call Friday's client about the 3 invoices"),
        ("in 5m", "on the stove"),
        ("at 18:00", "in-house review"),
        ("at 18:00", "everyone leaves"),
        ("at 18:00", "30 min run"),
        ("at 18:00", "1:1 with Bo"),
        ("at 18:00", "tell Bo that the party is on Friday"),
        ("at 6pm", "prepare slides for tomorrow"),
        ("at 6pm", "send the Friday report"),
        ("at 6pm", "send daily report"),
        ("at 6pm", "sum up what happened today"),
        ("at 7am", "wake up"),
        ("every 7d", "weekly report"),
        ("every 1h", "report response time"),
        ("every 1h", "Sydney weather"),
        ("晚上九点", "准备明天的材料"),
        ("晚上九点", "去3号楼"),
        ("every 1d", "daily report"),
        ("every 1d", "morning report"),
        ("0 9 * * *", "10 push-ups"),
        ("晚上九点", "一起吃饭"),
        ("晚上九点", "二十个俯卧撑"),
        ("晚上九点", "到公司"),
        ("半小时后", "多喝水"),
        ("晚上九点", " 休息时间"),
    ],
)
def test_reminder_that_only_looks_like_a_time_stays_whole(time, text):
    typed = f"{time} {text}" if time.isascii() else time + text
    assert split(typed) == (split(f"{time} x")[0], text.strip())


@pytest.mark.parametrize(
    ("time", "text"),
    [
        ("in 1h", "30 push-ups"),
        ("in 1h", "5 minute break"),
        ("in 1h", "5 min stretch"),
        ("in 1d", "1y call"),
        ("at 18:00", "Mon-Fri call"),
        ("at 11", "30 call"),
        ("at 11", "thirty call"),
        ("at 15:00", "Friday report"),
        ("at 11:30", "Friday dentist"),
        ("at 9:00", "evening pills"),
        ("at 21:00", "tomorrow is bin day"),
        ("at 09:00", "daily standup"),
        ("at 09:00", "EST call"),
        ("at 09:00", "New York time call"),
        ("at 09:00", "next week call"),
        ("at 09:00", "on the 5th call"),
        ("at 09:00", "in 3 days call"),
        ("at 09:00", "and 21:00 pills"),
        ("at 2027-01-05T06:30", "pm dentist"),
        ("every 2h", "from 9:00 drink"),
        ("at 09:00", "5 days from now call"),
        ("in 2 weeks", "Monday 9am call"),
        ("every 1d", "09:00 standup"),
        ("9am every Monday", "and Friday gym"),
        ("0 0 9 * *", "* text"),
        ("0 0 9 * *", "MON-FRI text"),
        ("晚上九点", "差十分出门"),
        ("晚上九点", "到十点开会"),
        ("晚上九点", "五开会"),
        ("in 2 days", "around 6pm call"),
        ("in 2 days", "@ 6pm call"),
        ("in 2 days", "(18:30) call"),
        ("in 2 weeks", "follow up with Sam at 10am"),
        ("in an hour", "or two check the build"),
        ("at 9am", "on 5th pay rent"),
        ("at 9am", "on payday pay rent"),
        ("at 9am", "pay rent on the 1st"),
        ("at 9am", "coming Friday pay rent"),
        ("at 9am", "a week from Friday pay rent"),
        ("at 9am", "in January pay rent"),
        ("at 9am", "everyday pills"),
        ("at 9am", "nightly backup"),
        ("at 9am", "M-F vitamins"),
        ("at 9am", "2morrow pills"),
        ("at 7pm", "New Year's Eve buy champagne"),
        ("at 09:00", "call mum tomorrow"),
        ("at 6pm", "remind me to call the landlord on Saturday"),
        ("tomorrow at 9", "take the pills at night"),
        ("tomorrow 9am", "Eastern call"),
        ("tomorrow 9am", "US/Eastern call"),
        ("tomorrow 9am", "German time call"),
        ("tomorrow 9am", "aest call"),
        ("tomorrow 9am", "(Berlin) call"),
        ("every day at 9am", ", 9pm pills"),
        ("every day at 9am", "for 5 days pills"),
        ("every day at 10pm", "lights out, weekdays only"),
        ("every Monday at 9am", ", Thursday gym"),
        ("every Tuesday 7pm", "biweekly therapy"),
        ("every 2h", "during the day drink"),
        ("早上九点", " 5号 交租"),
        ("上午十点", "提醒我15号还信用卡"),
        ("晚上八点", "提醒我下周二交作业"),
        ("晚上七点", " 大年三十 吃年夜饭"),
        ("每天早上七点", "，晚上七点吃药"),
        ("明天早上九点", " 新加坡时间 开会"),
        ("每隔两小时", "起来走走，晚上除外"),
        ("at 6pm", "day after tmrw gym"),
        ("at 3pm", "water the plants next week"),
        ("at 7am", "all week feed the cat"),
        ("in 4 days", ", evening, call Kim"),
        ("早上九点", " 国庆节 发祝福"),
        ("下午三点", "开会，下周"),
        ("一周后", " 中午 聚餐"),
    ],
)
def test_words_that_may_be_time_or_reminder_are_refused_until_quoted(time, text):
    with pytest.raises(JobError, match="put the reminder in quotes"):
        split(f"{time} {text}" if time.isascii() else time + text)
    assert split(f'{time} "{text}"') == (split(f"{time} x")[0], text)


def test_refusal_shows_how_to_quote_after_the_time_that_was_read():
    with pytest.raises(JobError, match='quotes: `at 9am "…"`'):
        split("at 9am on call handover")


def test_tomorrow_is_unclear_in_the_small_hours():
    with pytest.raises(JobError, match="`2026-12-30 09:00` or `2026-12-31 09:00`"):
        split("tomorrow 9am call", now="2026-12-30 00:30")


def test_bare_length_repeats_unless_a_single_time_is_asked_for():
    assert whole("1h 30m") == "every 1h 30m"
    assert split("1h 30m tea") == ("12-30 11:45", "tea")
    with pytest.raises(JobError, match="a single time"):
        parse_schedule("at", "every day 9am", "UTC", 0)


def test_words_of_a_time_are_gathered_from_a_whole_sentence():
    assert time_words_in("tomorrow remind me at 9:00 pm to |") == "tomorrow at 9:00 pm"
    assert time_words_in("请明天提醒我下午三点|") == "明天 下午三点"


WORDS = sorted({word for typed in TIMES | REPEATS | UNCLEAR for word in typed.split()})


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=6), st.sampled_from(" ,"))
def test_any_words_are_refused_or_leave_the_end_of_the_reminder_alone(words, gap):
    with suppress(JobError):
        typed = f"at {gap.join(words)} | call mum"
        assert split(typed)[1].endswith("| call mum")
