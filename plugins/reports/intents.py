"""What a person wants: read by code when it is plain, and otherwise by a model."""

import re
import unicodedata
from typing import Literal

from pydantic import BaseModel, Field

from .claims.numerals import parse_number_words
from .roles import Change, Title
from .settings import Format

Action = Literal[
    "continue", "skip", "outline", "pause", "save", "export", "undo", "edit", "restructure", "chat"
]
Target = Literal["here", "previous", "first", "last", "number"]


# One change to the outline. This is a comment because a docstring would become part of the schema
# that the model is given.
class Step(BaseModel):
    do: Literal["add", "remove", "rename", "move"]
    number: int = Field(0, description="The section to remove, rename or move.")
    position: int = Field(0, description="Where an added or moved section goes. 0: the end.")
    title: Title | None = None
    requirements: str = ""


# What the person's message asks for. For the same reason as above, it has no docstring.
class Intent(BaseModel):
    action: Action
    target: Target = "here"
    number: int = 0
    change: Change = "rewrite"
    steps: list[Step] = Field([], max_length=20)
    format: Format | None = None
    reply: str = ""


class Situation(BaseModel):
    """What the model is told when it interprets the person's message."""

    message: str
    state: str
    outline: list[str]
    current_section: int
    last_question: str


_MAX_PLAIN_LENGTH = 80
_COMMANDS: dict[Action, str] = {
    "continue": "(好的?|确认|可以|没问题)?(继续(写作?)?|开始(写作?)?|重试|再试一次)?|"
    "不用这些资料继续|(ok|okay|yes|confirm)?"
    "(continue|goon(without(them|it)?)?|goahead|resume|retry|tryagain|start(writing)?)?",
    "skip": "跳过|(跳到)?下一[章节]|skip(tothenextsection)?|next(section|chapter)?",
    "outline": "(回到|返回|查看)?大纲|(调整|修改)?(整体|结构|整体结构)|"
    "(go)?(back)?(tothe)?outline|(the)?structure",
    "pause": "暂停|停|先到这里|等一下|pause|stop|wait|thatsallfornow",
    "save": "保存(草稿)?(稍后继续)?|退出|save(draft|forlater)?|exit|quit",
    "undo": "撤销|撤回|undo",
    "chat": "再修改|修改大纲|增加章节|删除某个章节|继续调整(某部分)?|补充内容"
    "|change(theoutline|something)",
}
_EXPORT = re.compile(
    r"(?:导出|生成|export|generate)(?:当前|完整|报告|为|as|to|the|report)*"
    r"(markdown|md|html|docx|word|pdf)?(?:文件|file)?"
)
_FORMATS: dict[str, Format] = {
    "markdown": "md",
    "md": "md",
    "html": "html",
    "docx": "docx",
    "word": "docx",
    "pdf": "pdf",
}
_NUMBER = re.compile(
    r"第\s*(\d{1,3}|[一二两三四五六七八九十]{1,3})\s*(?:章节?|节|部分)"
    r"|(?:chapter|section|part)\s*(\d{1,3}|one|two|three|four|five|six|seven|eight|nine|ten)(?![a-z0-9])"
)
_TARGETS: dict[Target, str] = {
    "previous": "刚才那段|上一[段章节]|上面|那段|(the)?previous(part|section|one)|above",
    "first": "开头|引言|(the)?(beginning|introduction|intro)",
    "last": "结论|最后一[章节]|最后|结尾|(the)?(conclusion|ending|end|lastsection)",
    "here": "这里|这段|这一?[章节]|this(part|section)?|here",
}
_CHANGES: dict[Change, str] = {
    "expand": "不够详细|写?详细一?点|多写一?点|扩写|expand|moredetail(ed|s)?|longer",
    "condense": "太长了?|精简一?点?|缩短一?点?|toolong|condense|shorten|shorter",
    "rewrite": "重新写|重写|换个说法|重来|rewrite|rephrase|redo",
    "add": "加个(案例|例子)|增加(数据|案例)|add(anexample|acase|data)",
    "remove": "删掉|删除|去掉|不要了?|remove|delete|drop",
}
_FILLER = "请|把|再|一下|吧|了|please|make|it|is|needs|to|in"


def _letters_only(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def numbers_named(text: str) -> list[int]:
    """Return the section numbers in a text, whether in digits, Chinese or English words."""
    found = (
        each[1] or each[2]
        for each in _NUMBER.finditer(unicodedata.normalize("NFKC", text).casefold())
    )
    return [int(each) if each.isdigit() else parse_number_words(each) for each in found]


def plain_intent(text: str) -> Intent | None:
    """Recognise a short command without a model. Return None unless every word is understood."""
    if len(text) > _MAX_PLAIN_LENGTH or "?" in text or "？" in text:
        return None
    words = _letters_only(text).removesuffix("吧").removesuffix("please").removeprefix("please")
    if not words:
        return None
    for action, pattern in _COMMANDS.items():
        if re.fullmatch(pattern, words):
            return Intent(action=action)
    if export := _EXPORT.fullmatch(words):
        return Intent(action="export", format=_FORMATS.get(export[1]))
    return _plain_edit(text)


def _plain_edit(text: str) -> Intent | None:
    numbers = numbers_named(text)
    if re.search("不要(?!了|这|第)|别", text):  # "Do not shorten it" is no wish to remove it.
        return None
    rest = _letters_only(_NUMBER.sub("", unicodedata.normalize("NFKC", text).casefold()))
    targets: list[Target] = ["number"] * len(numbers)
    changes: list[Change] = []
    for change, pattern in _CHANGES.items():
        rest, found = re.subn(pattern, " ", rest)
        if found:
            changes.append(change)
    for target, pattern in _TARGETS.items():
        rest, found = re.subn(pattern, " ", rest)
        if found:
            targets.append(target)
    if len(changes) != 1 or len(targets) > 1 or re.sub(_FILLER, "", rest).strip():
        return None
    where: Target = targets[0] if targets else "here"
    return Intent(action="edit", target=where, number=sum(numbers), change=changes[0])
