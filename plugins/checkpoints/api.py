"""The route that shows what any recent turn has changed, without waiting for its conversation."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ...core import Language, PluginContext
from . import phrases, records
from .diff import PATCH_BYTES
from .git import CheckpointError
from .projects import Projects
from .records import TurnRecord
from .store import CheckpointStore


async def changes(context: PluginContext, projects: Projects, request: Request) -> Response:
    """Answer with a turn's patch, and with the command that takes back that turn and no other."""
    id, known = request.query_params.get("message"), await records.load(context.storage)
    language: Language = "zh" if request.query_params.get("language") == "zh" else "en"
    record = next((e for e in known if isinstance(e, TurnRecord) and e.message == id), None)
    if not (record and record.before and record.after):
        raise HTTPException(404, phrases.NOT_KEPT(language))

    def read(store: CheckpointStore) -> tuple[str, bool]:
        if store.id() != record.store:
            raise HTTPException(404, phrases.ELSEWHERE(language))
        return store.patch(store.difference(*record.checkpoints).changes, PATCH_BYTES)

    try:
        patch, is_whole = await projects.use(None, record.root, read)
    except CheckpointError as error:
        cause = phrases.cause(error.cause, str(error), language)
        raise HTTPException(503, phrases.NOT_READ(language, cause=cause)) from None
    undo = None if record.key in records.undone(known) else f"/undo {record.code}"
    answer = {"patch": await context.masked(patch), "complete": is_whole, "undo": undo}
    return JSONResponse(answer)
