"""The command /memory."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from unicodedata import normalize

from ...core import Address, Audience, PluginContext, TaskFailed, Turn, escaped
from . import phrases
from .notebook import Notebook, Notebooks, SavedNote, matching, zone_of
from .people import CODE_MINUTES, People
from .settings import TOKEN_HOLDER
from .tools import saved_mark
from .transfer import import_notes, send_notes

_MOST_LISTED = 60
_CLEARED_UNASKED = 5
_YES = ("yes", "确认")
_ALL = ("all", "everything", "全部", "所有")

# Chinese is typed without a space after the verb.
_ACTION = re.compile(r"([A-Za-z]+(?![^\s:：])|取消关联|\w\w)[\s:：]*(.*)", re.DOTALL)

_Action = Callable[[Turn, str], Awaitable[str]]


class MemoryCommand:
    """Shows and changes the notes of whoever sends it, or in a group those of the group."""

    def __init__(self, context: PluginContext, people: People, notebooks: Notebooks) -> None:
        self._context = context
        self._people = people
        self._notebooks = notebooks
        actions: dict[str, _Action] = {
            "list show 查看": self._show,
            "help 帮助": _help,
            "add 添加": self._add,
            "edit 修改": self._edit,
            "everywhere 通用": self._everywhere,
            "forget remove delete 删除 忘记": self._forget,
            "clear 清空": self._clear,
            "export 导出": self._export,
            "import 导入": self._import,
            "link 关联": self._link,
            "unlink 取消关联": self._unlink,
        }
        self._actions = {name: run for names, run in actions.items() for name in names.split()}

    async def run(self, turn: Turn, argument: str) -> str:
        found = _ACTION.fullmatch(argument.strip() or "list")
        if not (found and (action := self._actions.get(found[1].lower()))):
            return _not_understood(turn)
        try:
            return await action(turn, found[2])
        except TaskFailed as refusal:
            return str(refusal)

    # Notes

    async def _show(self, turn: Turn, _: str) -> str:
        notebook, language = await self._notebooks.of(turn), turn.language
        if not (notes := _visible(notebook, turn)):
            return f"{phrases.NO_NOTES(language)}\n\n{phrases.USAGE(language)}"
        parts = []
        latest = sorted(notes[-_MOST_LISTED:], key=lambda note: (note.project, note.number))
        for project, own in groupby(latest, lambda note: note.project):
            general = phrases.OF_GROUP if turn.message.group else phrases.OF_PERSON
            title = (phrases.OF_PROJECT if project else general)(language, name=escaped(project))
            used = phrases.USED(language, size=notebook.size(project), budget=notebook.budget)
            parts += [f"**{title}** · {used}", "\n".join(map(self._line, own))]
        if len(notes) > _MOST_LISTED:
            parts.append(phrases.NOT_LISTED(language, count=len(notes) - _MOST_LISTED))
        parts += [_warning(notebook, turn), await self._linked(turn), phrases.HINT(language)]
        return "\n\n".join(filter(None, parts))

    def _line(self, note: SavedNote) -> str:
        day = datetime.fromtimestamp(note.time, zone_of(self._context))
        return f"- **{note.number}** {escaped(note.text)} ({day:%Y-%m-%d}, {escaped(note.source)})"

    async def _add(self, turn: Turn, text: str) -> str:
        note = await self._notebooks.new_note(turn, text, by_agent=False)
        added = await self._notebooks.change(turn, lambda notebook: notebook.add(note))
        answer = saved_mark(turn, added) if added else phrases.KNOWN(turn.language)
        return await self._with_warning(turn, answer)

    async def _edit(self, turn: Turn, argument: str) -> str:
        number, text = _first_word(argument)
        if not (text and _numbers_in(number)):
            return _not_understood(turn)
        new = await self._notebooks.new_note(turn, text, by_agent=False)
        return await self._replace(turn, number, lambda old: replace(new, project=old.project))

    async def _everywhere(self, turn: Turn, which: str) -> str:
        return await self._replace(turn, which, lambda old: replace(old, project=""))

    async def _replace(self, turn: Turn, which: str, new: Callable[[SavedNote], SavedNote]) -> str:
        def edit(notebook: Notebook) -> str:
            old = self._chosen(notebook, turn, which)
            notebook.add(note := new(old[0]), old[:1])
            return saved_mark(turn, note, old[:1] if note.text != old[0].text else ())

        if len(_numbers_in(which)) > 1:
            return _not_understood(turn)
        return await self._with_warning(turn, await self._notebooks.change(turn, edit))

    async def _forget(self, turn: Turn, which: str) -> str:
        if which.lower() in _ALL:
            count = len((await self._notebooks.of(turn)).notes)
            return phrases.CLEAR_SURE(turn.language, count=count)
        notes = await self._notebooks.forget(
            turn, lambda notebook: self._chosen(notebook, turn, which)
        )
        return "\n\n".join(phrases.FORGOT(turn.language, text=escaped(n.text)) for n in notes)

    async def _clear(self, turn: Turn, answer: str) -> str:
        if turn.message.group and not turn.message.owner:
            return phrases.CLEAR_NOT_YOURS(turn.language)
        if answer and answer.lower() not in (*_YES, *_ALL):  # They may have meant one note.
            return _not_understood(turn)
        count = len((await self._notebooks.of(turn)).notes)
        if count > _CLEARED_UNASKED and answer.lower() not in _YES:
            return phrases.CLEAR_SURE(turn.language, count=count)
        removed = await self._notebooks.forget(turn, lambda notebook: notebook.notes)
        return phrases.CLEARED(turn.language, count=len(removed))

    def _chosen(self, notebook: Notebook, turn: Turn, which: str) -> list[SavedNote]:
        """Return the notes with some numbers, or the one with some words. Raises TaskFailed."""
        if numbers := _numbers_in(which):
            if len(found := [n for n in notebook.notes if n.number in numbers]) < len(numbers):
                raise TaskFailed(phrases.NO_SUCH(turn.language))
            return found
        if len(found := matching(notebook.notes, which)) == 1:
            return found
        lines = "\n".join(map(self._line, found[:_MOST_LISTED]))
        raise TaskFailed((phrases.WHICH if found else phrases.NO_SUCH)(turn.language, lines=lines))

    async def _export(self, turn: Turn, _: str) -> str:
        notes = _visible(await self._notebooks.of(turn), turn)
        return (
            await send_notes(self._context, turn, notes)
            if notes
            else phrases.NO_NOTES(turn.language)
        )

    async def _import(self, turn: Turn, typed: str) -> str:
        answer = await import_notes(self._context, self._notebooks, turn, typed)
        return await self._with_warning(turn, answer)

    async def _with_warning(self, turn: Turn, answer: str) -> str:
        return f"{answer}\n\n{_warning(await self._notebooks.of(turn), turn)}".strip()

    # Linking accounts

    async def _link(self, turn: Turn, argument: str) -> str:
        account, language = _account_of(turn), turn.language
        code, answer = _first_word(normalize("NFKC", argument).replace("`", ""))
        if not code:
            code = await self._people.offer_link(account, str(turn.message.address))
            return phrases.LINK_CODE(language, code=code, minutes=CODE_MINUTES)
        if not (offer := await self._people.offer_for(code)):
            return phrases.NO_SUCH_CODE(language)
        theirs = await self._people.accounts_with(offer.account)
        if account in theirs:
            return phrases.SAME_PERSON(language)
        # A stranger who talks someone into sending a code would get to read all their chats.
        if answer.lower() not in _YES:
            return phrases.LINK_SURE(language, accounts=_named(theirs, turn), code=code.upper())
        if not await self._people.link(account, code):
            return phrases.NO_SUCH_CODE(language)
        news = phrases.LINKED(language, accounts=_named({account}, turn))
        await self._context.send(Address.parse(offer.chat), news, wait=False)
        return await self._with_warning(turn, await self._linked(turn))

    async def _unlink(self, turn: Turn, _: str) -> str:
        await self._people.unlink(account := _account_of(turn))
        if others := await self._people.accounts_with(account) - {account}:
            return phrases.STILL_LINKED(turn.language, accounts=_named(others, turn))
        return phrases.UNLINKED(turn.language)

    async def _linked(self, turn: Turn) -> str:
        _, *others = await self._people.audiences_of(turn.message)
        accounts = _named({each.name for each in others}, turn)
        return phrases.LINKED(turn.language, accounts=accounts) if others else ""


def _first_word(text: str) -> tuple[str, str]:
    first, rest, *_ = [*text.split(maxsplit=1), "", ""]
    return first, rest.strip()


def _numbers_in(text: str) -> set[int]:
    """Return the numbers in a text that has nothing else, such as "3, 4"."""
    parts = re.split(r"[\s#.。,、:]+", normalize("NFKC", text))
    are_numbers = all(each.isdecimal() and len(each) < 10 for each in parts if each)
    return {int(each) for each in parts if each} if are_numbers else set()


async def _help(turn: Turn, _: str) -> str:
    return phrases.USAGE(turn.language)


def _not_understood(turn: Turn) -> str:
    return f"{phrases.NOT_UNDERSTOOD(turn.language)}\n{phrases.USAGE(turn.language)}"


def _visible(notebook: Notebook, turn: Turn) -> list[SavedNote]:
    is_outside_projects = turn.message.guest and turn.message.group
    return [note for note in notebook.notes if not (note.project and is_outside_projects)]


def _warning(notebook: Notebook, turn: Turn) -> str:
    projects = {note.project for note in _visible(notebook, turn)}
    count = sum(notebook.within_budget(each)[1] for each in projects)
    return phrases.OVER_BUDGET(turn.language, count=count) if count else ""


def _account_of(turn: Turn) -> str:
    audience = Audience.of(turn.message)
    if not audience or audience.kind != "person":
        raise TaskFailed(phrases.LINK_IN_PRIVATE(turn.language))
    return audience.name


def _named(accounts: set[str], turn: Turn) -> str:
    token = phrases.TOKEN_HOLDER(turn.language)
    return ", ".join(token if each == TOKEN_HOLDER else escaped(each) for each in sorted(accounts))
