"""The routes that show who and what is let in, and that change pairings and standing approvals."""

from collections.abc import Callable

from starlette.exceptions import HTTPException
from starlette.requests import Request
from typing_extensions import TypedDict

from ....core import Language, Route
from ....core.chat_body import Body, Key
from ....core.config.problems import ConfigError
from ...access import phrases
from ...access.browsers import Browsers, id_of
from ...access.pairing import REFUSAL_DAYS, Applicant
from ...access.standing_approvals import StandingApproval, StandingApprovals
from ...commands.people import Action, People, Standing
from ...config.snapshot import ConfigSnapshot
from ...store import Store
from .sign_in import Ended


class PersonBody(Body):
    """What to do about someone, with the id and the version that /api/access listed for them."""

    id: Key
    version: Key
    action: Action
    language: Language = "en"


class ListedPerson(TypedDict):
    """Someone who is waiting, paired or refused. They chose the name themselves."""

    id: str
    version: str
    name: str
    standing: Standing
    code: str | None
    time: float


class ListedApproval(TypedDict):
    """A standing approval. Its group and its session are null if it is not limited to one."""

    id: str
    rule: str
    agent: str
    folder: str
    group: str | None
    session: str | None
    time: float


class ListedBrowser(TypedDict):
    """A browser that is signed in. It is current if it made this request."""

    id: str
    name: str
    time: float
    lastUsed: float
    current: bool


class AccessListing(TypedDict):
    """Who and what is let in. Times are in seconds since 1970."""

    people: list[ListedPerson]
    approvals: list[ListedApproval]
    allowedByConfig: list[str]
    toolsThatAsk: list[str]
    browsers: list[ListedBrowser] | None


class PersonChanged(TypedDict):
    """What /pairing would have said about the change."""

    ok: bool
    message: str
    warnings: list[str]


class AccessRoutes:
    """What /pairing and /approvals do in a chat, and the list of signed-in browsers."""

    def __init__(
        self, config: Callable[[], ConfigSnapshot], store: Store, people: People, browsers: Browsers
    ) -> None:
        self._config = config
        self._approvals = StandingApprovals(store)
        self._people = people
        self._browsers = browsers
        self.routes = [
            Route(path="/api/access", handle=self.listing, response=AccessListing),
            Route(
                method="POST",
                path="/api/access/people",
                handle=self.change_person,
                body=PersonBody,
                response=PersonChanged,
            ),
            Route(
                method="DELETE",
                path="/api/access/approvals/{id}",
                handle=self.revoke_approval,
                response=Ended,
            ),
        ]

    async def listing(self, request: Request) -> AccessListing:
        """List the pairings, the standing approvals and the signed-in browsers."""
        config = self._config()
        return {
            "people": [_person(*each) for each in await self._people.everyone()],
            "approvals": [_approval(each) for each in await self._approvals.all()],
            "allowedByConfig": list(config.settings.agent.approvals.allow),
            "toolsThatAsk": list(config.settings.agent.approvals.tools),
            "browsers": await self._signed_in(id_of(request.auth)) if config.token else None,
        }

    async def change_person(self, request: Request, body: PersonBody) -> PersonChanged:
        """Let someone in, change their rights, or shut them out."""
        language = body.language
        async with self._people.one_at_a_time:
            found = [
                each
                for each, standing in await self._people.everyone()
                if (each.key, _version(each, standing)) == (body.id, body.version)
            ]
            if not found:
                raise HTTPException(409, phrases.OUT_OF_DATE(language))
            try:
                warnings = await self._people.change(found, body.action)
            except (ConfigError, OSError) as error:
                refusal = phrases.OWNERS_NOT_CHANGED(language, cause=self._people.cause_of(error))
                raise HTTPException(409, refusal) from None
        message = phrases.CHANGED[body.action](language, who=body.id, days=REFUSAL_DAYS)
        return {"ok": True, "message": message, "warnings": [each(language) for each in warnings]}

    async def revoke_approval(self, request: Request) -> Ended:
        """Take a standing approval back."""
        wanted = request.path_params["id"]
        await self._approvals.revoke(e for e in await self._approvals.all() if e.key == wanted)
        return {"ok": True}

    async def _signed_in(self, current: str) -> list[ListedBrowser]:
        await self._browsers.catch_up()
        found = sorted(self._browsers.signed_in().items(), key=lambda each: each[1].created_at)
        return [
            {
                "id": id,
                "name": each.name,
                "time": each.created_at,
                "lastUsed": self._browsers.last_use(id),
                "current": id == current,
            }
            for id, each in found
        ]


def _version(applicant: Applicant, standing: Standing) -> str:
    """Return a text that differs for each of someone's requests, and for each answer to it."""
    return f"{standing}-{applicant.code}"


def _person(applicant: Applicant, standing: Standing) -> ListedPerson:
    return {
        "id": applicant.key,
        "version": _version(applicant, standing),
        "name": applicant.name,
        "standing": standing,
        "code": applicant.code if standing == "waiting" else None,
        "time": applicant.asked_at,
    }


def _approval(approval: StandingApproval) -> ListedApproval:
    return {
        "id": approval.key,
        "rule": str(approval.rule),
        "agent": approval.scope.agent,
        "folder": approval.scope.folder,
        "group": approval.scope.group or None,
        "session": approval.scope.session or None,
        "time": approval.given_at,
    }
