"""The /diff command."""

from collections.abc import Mapping

from ...core import API, PluginContext, Turn, escaped, fenced
from . import phrases, records
from .projects import Projects, store_name
from .recording import HARMLESS_TOOLS, Recorder, history_of
from .records import KEPT_IN_A_SESSION, PastTurn
from .store import Change, Difference

PATCH_BYTES = 5 * 2**20

_EXCHANGES_SEARCHED = 4 * KEPT_IN_A_SESSION
_INLINE_CHARACTERS = 3000
_ONE_FILE_CHARACTERS = 12_000
_API_CHARACTERS = 100_000
_FILES_LISTED = 20
_PATCH_FILE = "uploads/diffs/changes-{}.diff"  # The gateway hides what it saves there from git.


class DiffCommand:
    """Shows what a session's last turn that changed files has changed."""

    def __init__(self, context: PluginContext, projects: Projects, recorder: Recorder) -> None:
        self._context = context
        self._projects = projects
        self._recorder = recorder

    async def run(self, turn: Turn, name: str) -> str | None:
        root = await self._projects.root_of(turn)
        branch = await history_of(self._context).read(turn, _EXCHANGES_SEARCHED)
        has_gap = False
        for past in records.past_turns(branch, await records.load(self._context.storage, root)):
            if not past.records and past.exchange and past.exchange.tools - HARMLESS_TOOLS:
                has_gap = True
            for record in reversed(past.records):
                found = await self._recorder.difference(turn, record)
                if found.changes or found.uncovered:
                    if has_gap:
                        await self._context.say(turn, phrases.LATER_TURN(turn.language))
                    return await self._show(turn, past, record, found, name)
        return (phrases.NO_CHECKPOINT if has_gap else phrases.NO_CHANGES)(turn.language)

    async def _show(
        self, turn: Turn, past: PastTurn, record: records.TurnRecord, found: Difference, name: str
    ) -> str | None:
        language, changes = turn.language, _named(found.changes, name)
        if name and not changes:
            return phrases.NOT_CHANGED(language, name=escaped(name[:200]))
        lead = [phrases.diff_title(changes, past.exchange, language)]
        if record.is_late:
            lead.append(phrases.LATE(language))
        if found.uncovered and not name:
            lead.append(phrases.NOT_SHOWN(language, names=phrases.names(found.uncovered, language)))
        if not changes:
            return "\n\n".join(lead)
        patch, is_whole = await self._projects.use(
            turn, record.root, lambda store: store.patch(changes, PATCH_BYTES)
        )
        patch = await self._context.masked(patch)
        # Naming a file is how a chat that takes no files gets to see a long diff.
        room = _ONE_FILE_CHARACTERS if name and len(changes) == 1 else _INLINE_CHARACTERS
        is_on_a_page = bool(turn.message.platform_id) and turn.message.sender_has_token
        room = _API_CHARACTERS if turn.message.address.channel == API or is_on_a_page else room
        if is_whole and len(patch) <= room and is_on_a_page:
            text = "\n\n".join([*lead, _as_code(patch)])
            await self._context.say(turn, text, options=[f"/undo {record.code}"])
            return None
        if is_whole and len(patch) <= room:
            return "\n\n".join([*lead, _as_code(patch)])
        lead.append(_as_list(changes))
        if not is_whole:
            lead.append(phrases.CUT(language, mb=PATCH_BYTES // 2**20))
        # One file for each session, so that they do not pile up.
        relative = _PATCH_FILE.format(store_name(record.session)[:8])
        try:
            path = await self._context.workspace(turn.workspace).save(relative, patch.encode())
        except OSError as error:
            return "\n\n".join([*lead, phrases.NOT_SAVED(language, cause=escaped(str(error)))])
        lead.append(phrases.IN_FILE(language, path=escaped(relative)))
        await self._context.say(turn, "\n\n".join(lead), files=[path])
        return None


def _named(changes: dict[str, Change], name: str) -> dict[str, Change]:
    """Return the changes to a file or within a folder. The end of its path is enough."""
    if name in changes:
        return {name: changes[name]}
    part = f"/{name.removeprefix('./').strip('/')}/"
    return {path: each for path, each in changes.items() if not name or part in f"/{path}/"}


def _as_code(patch: str) -> str:
    lines = (line for line in patch.split("\n")[:-1] if not line.startswith("index "))
    return fenced("\n".join(line.removesuffix("\r") for line in lines)).replace("\n", "diff\n", 1)


def _as_list(changes: Mapping[str, Change]) -> str:
    lines = [
        f"- {phrases.shown(path)} +{each.added} −{each.removed}"
        for path, each in list(changes.items())[:_FILES_LISTED]
    ]
    return "\n".join([*lines, "- …"] if len(changes) > _FILES_LISTED else lines)
