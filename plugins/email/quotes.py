"""Telling a sender's own words from what their mail client has put around them.

Whatever is in doubt stays with the sender's words.
"""

import re
from dataclasses import dataclass

from ...core import NO, YES, chosen_option

_LONGEST_MARK = 300
_LONGEST_SIGNATURE = 15
_ANSWERS = (YES.en, NO.en, "For this session", "Always")


def _line(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_REPLY_SUBJECT = _line(r"(?:re|aw|sv|回复|回覆|答复)(?:\[\d+\])? ?[:：] ?")
_FORWARD_SUBJECT = _line(r"(?:fwd?|wg|tr|转发|轉寄|轉發) ?[:：] ?")
_FORWARD = _line(
    r"-+ ?(?:forwarded message|(?:转发|轉寄|轉發)的?原?(?:邮件|郵件)(?:信息|内容)?) ?-+"
    r"|begin forwarded message:|(?:下面是被转发的邮件|开始转发邮件)[:：]"
)
_ORIGINAL = _line(r"-+ ?(?:original(?: message)?|(?:回复的)?原始?(?:邮件|郵件)) ?-+|原始邮件")
_FROM = _line(r"(?:from|von|de|发件人|寄件者) ?[:：].+")
_OTHER_FIELD = _line(
    r"(?:sent|date|to|subject|gesendet|betreff|envoyé|objet|发[送件]时间|日期|收件人|收件者|主题|主旨)"
    r" ?[:：].*"
)
_WROTE = _line(r".*(?:wrote|writes|schrieb.*|a écrit|написал.*|写道|寫道) ?[:：]")
# In any language, the line above a marked quotation has a date, a time and an address.
_INTRODUCTION = _line(r"(?=.*(?:20\d\d|\d[./]\d\d?[./]\d))(?=.*\d:\d\d).*@.*[:：]")
_DATED = _line(r"(?:on|at|am|le|在|于) ?.*\d.*|.*\d:\d\d.*")
_RULE = _line(r"[-_=—]{2,}")
_DEVICE = "iphone|ipad|android|galaxy|samsung|huawei|pixel|blackberry|phone|mobile"
_APP_LINE = _line(
    rf"sent (?:from|with) (?:my (?:{_DEVICE})|yahoo mail|proton ?mail|outlook|mail for|gmail)"
    r"[^,;?!]{0,80}|(?:get|获取) ?\[?outlook for \S{0,80}"
    rf"|(?:发自|發自|来自)我的 ?(?:{_DEVICE}|.{{0,6}}手机)|[从從]我的 ?(?:{_DEVICE}) ?(?:发送|傳送)"
    r"|(?:发自|来自) ?(?:qq|网易|163|126|新浪|阿里)(?:手机)?邮箱"
    r"(?:大师|手机版|[a-z ]*(?:版|客户端))?"
)
_CLOSING = _line(
    r"(?:(?:best|kind|warm|many) )?(?:regards|wishes|thanks|thank you|cheers|best|sincerely"
    r"|谢谢|多谢|祝好|此致)[,.!，。！]?"
)
_SECOND_THOUGHT = _line(
    r"(?:(?:p\.? ?s|but|only|except|actually|however|wait|don't)\b|但|不过|另外|等等).*"
)
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_DIFF = re.compile(r"^(?:@@ -\d|diff -)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Words:
    """A mail's text, divided by who wrote it."""

    own: str
    quote: str = ""
    """The mail that it replies to, with the lines that introduce it."""
    forward: str = ""


def is_reply_subject(subject: str) -> bool:
    return bool(_REPLY_SUBJECT.match(subject))


def bare_subject(subject: str) -> str:
    """Return a subject without the marks of replies before it."""
    while found := _REPLY_SUBJECT.match(subject):
        subject = subject[found.end() :]
    return subject


def is_command(text: str) -> bool:
    return bool(re.match(r"/[A-Za-z][\w:-]*(?:\s|$)", text, re.ASCII))


def is_for_gateway(text: str) -> bool:
    """Return whether a text is a command, or a word or number that answers a question."""
    is_number = text.isdecimal() and len(text) < 3
    return is_command(text) or is_number or chosen_option(text, _ANSWERS) is not None


def divided(text: str, subject: str, *, is_reply: bool, sender: str = "") -> Words:
    """Divide a mail's text. ``sender`` is the name and address by which to know a signature."""
    lines = text.split("\n")
    plain = [_plain(each) for each in lines]
    start, kind = _first_mark(lines, plain)
    own, rest = lines[:start], "\n".join(lines[start:]).strip()
    if kind == "forward" or (kind and _FORWARD_SUBJECT.match(subject)):
        return Words(_unsigned(own, sender), forward=rest)
    if kind and is_reply:
        marked = [n for n in range(start, len(lines)) if lines[n].startswith(">")]
        # A shell would read each quoted line as "empty this file", so a command never keeps one.
        if kind == "marked" and not is_command(_unsigned(own, sender)):
            before, after = _unsigned(own, sender), lines[marked[-1] + 1 :]
            is_unbroken = all(
                e.startswith(">") or not e.strip() for e in lines[marked[0] : marked[-1]]
            )
            # Words between the quoted lines, or on both sides of them, answer particular lines.
            if is_unbroken and not (before and _says_more(before, after, sender)):
                quote = "\n".join(lines[start : marked[-1] + 1])
                if words := before or _unsigned(after, sender):
                    return Words(words, quote)
        elif words := _unsigned(own, sender):
            return Words(words, rest)
    if kind:
        return Words(text.strip())
    # Someone who seems to have sent only a signature may have typed inside it.
    words = _unsigned(lines, sender) or ("" if is_command(subject) else text.strip())
    above, mark, below = words.partition("\n>")
    # Some clients do not introduce their quotation.
    if (
        mark
        and is_reply
        and (is_command(above) or all(e[:1] in ">" for e in below.split("\n")[1:]))
    ):
        above = _unsigned(above.split("\n"), sender)
        return Words(above, f">{below}") if is_for_gateway(above) else Words(words)
    return Words(words)


def quoted_letters(quote: str) -> str:
    """Return the letters of the mail in a quotation, without the lines that introduce it."""
    lines = [_plain(each) or each for each in quote.split("\n")]
    start = next((n + 1 for n, each in enumerate(lines[:3]) if _introduces(_plain(each))), 0)
    patterns = _ORIGINAL, _FROM, _OTHER_FIELD
    while start < len(lines) and (
        not letters(lines[start])
        or lines[start].startswith("| ")
        or any(each.fullmatch(lines[start]) for each in patterns)
    ):
        start += 1
    return letters("".join(lines[start:]))


def letters(text: str) -> str:
    """Return what stays of a text however a client wraps and marks it."""
    return "".join(filter(str.isalpha, text))


def _plain(line: str) -> str:
    """Return a line as it is compared with the marks of clients. QQ leaves entities in its text."""
    if len(line) > _LONGEST_MARK:
        return ""
    return " ".join(line.replace("&nbsp;", " ").replace("*", "").lstrip("> ").split())


def _introduces(line: str) -> bool:
    return bool(_WROTE.fullmatch(line) or _INTRODUCTION.fullmatch(line))


def _first_mark(lines: list[str], plain: list[str]) -> tuple[int, str]:
    """Return the line at which another mail begins, and how: forward, marked or unmarked."""
    is_code = False
    for n, line in enumerate(plain):
        is_code ^= lines[n].startswith("```")
        if is_code or not line or lines[n].startswith((" ", "+")):
            continue
        following = [each for each in range(n + 1, min(n + 10, len(lines))) if lines[each].strip()]
        is_marked = lines[n].startswith(">")
        if _FORWARD.fullmatch(line):
            return n, "forward"
        is_above_marks = following and lines[following[0]].startswith(">")
        if following and (_WROTE.fullmatch(line) or (is_above_marks and _introduces(line))):
            is_wrapped = n and not _YEAR.search(line) and _YEAR.search(above := plain[n - 1])
            is_wrapped = (
                is_wrapped and _DATED.fullmatch(above) and re.search("@|^wrote|^写道", line)
            )
            start = n - 1 if is_wrapped else n
            if is_above_marks:
                return start, "marked"
            if not is_marked and "@" in line and _DATED.fullmatch(plain[start]):
                return start, "unmarked"
        near = [line, *(plain[each] for each in following[:5])]
        opens_fields = (
            (_FROM.fullmatch(line) or _OTHER_FIELD.fullmatch(line))
            and any(map(_FROM.fullmatch, near if is_marked else near[:2]))
            and sum(bool(_OTHER_FIELD.fullmatch(each)) for each in near) >= 2
        )
        if _ORIGINAL.fullmatch(line) or opens_fields:
            return n, "marked" if is_marked else "unmarked"
    return len(lines), ""


def _says_more(before: str, after: list[str], sender: str) -> bool:
    """Return whether the lines below a quotation are more than a signature."""
    return _unsigned([*before.split("\n"), *after], sender) != before


def _unsigned(lines: list[str], sender: str) -> str:
    """Return lines as a text, without the signature at their end."""
    text = "\n".join(lines).strip()
    if _DIFF.search(text) or "```" in text:
        return text
    filled = [n for n, each in enumerate(lines) if each.replace("&nbsp;", "").strip()]
    while filled and (
        _APP_LINE.fullmatch(last := _plain(lines[filled[-1]])) or _RULE.fullmatch(last)
    ):
        filled.pop()
    end = filled[-1] + 1 if filled else 0
    for n in reversed(filled[-_LONGEST_SIGNATURE:]):
        if _SECOND_THOUGHT.fullmatch(_plain(lines[n])):
            break
        if lines[n] == "-- " or (n in filled[1:2] and _signs_off(lines, filled[0], n, sender)):
            end = n
    return "\n".join(lines[:end]).strip()


def _signs_off(lines: list[str], first: int, second: int, sender: str) -> bool:
    """Return whether a text is one line for the gateway, and from its second line a signature.

    Such a line must stand alone to work, so a signature without the standard mark goes too.
    """
    opening, plain = lines[first].strip(), _plain(lines[second])
    if not is_for_gateway(opening):
        return False
    words = set(re.findall(r"\w+", plain.casefold()))
    is_name = bool(words) and words <= set(re.findall(r"\w+", sender.casefold()))
    is_closing = is_name or bool(_CLOSING.fullmatch(plain) or _APP_LINE.fullmatch(plain))
    if is_command(opening) and " " in opening:  # Its argument may go on.
        return plain == "--" or (is_closing and second > first + 1)
    is_table = bool(re.fullmatch(r"[| ]+", plain))  # NetEase signs with one.
    return is_closing or is_table or bool(_RULE.fullmatch(plain))
