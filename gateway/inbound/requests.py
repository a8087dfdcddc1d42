"""Telling an owner that a stranger asks to be let in."""

from ...core import Reply, fenced
from ..access.owners import owner_language, reachable_owner
from ..access.pairing import Applicant, Pairing
from ..config.snapshot import ConfigSnapshot
from ..outbox import Outbox, buttons
from ..store import Commit, OutboxItem, Store
from . import phrases

MAX_UNANSWERED = 10


async def tell_owner(
    store: Store, outbox: Outbox, config: ConfigSnapshot, applicant: Applicant
) -> None:
    """Put a request to the first owner who has a chat, with a button for each answer.

    Strangers decide how often this is called. So an owner hears of each of them once a day, and of
    no more while ``MAX_UNANSWERED`` of the last day's are unanswered.
    """
    pairing = Pairing(store)
    earlier = [each.key for each in await pairing.announced()]
    if applicant.key in earlier or len(earlier) >= MAX_UNANSWERED:
        return
    if not (owner := await reachable_owner(store, config)):
        return
    chat, language = owner[1], await owner_language(store, config, *owner)
    # A plugin or an agent that is called pairing keeps the name.
    has_command, code = "pairing" in config.built_in, applicant.code
    lines = [
        phrases.REQUEST(language),
        fenced(f"{applicant.key}\n{applicant.name}".strip()),
        (phrases.ANSWER_HERE if has_command else phrases.ANSWER_THERE)(language, code=code),
    ]
    if len(earlier) + 1 == MAX_UNANSWERED:
        lines.append(phrases.LAST_REQUEST(language))
    answers = {
        label(language): f"/pairing {word} {code}" for word, label in phrases.ANSWERS.items()
    }
    offered = buttons.lasting(config, chat, answers) if has_command else ()
    text = "\n\n".join(lines)
    item = OutboxItem(
        chat, text, buttons=offered, is_notice=True, language=language, unprompted=True
    )
    said, values = Reply("notice", item.text, chat), pairing.announcing(applicant)
    await store.commit(Commit(replies=[said], items=[item], values=values))
    outbox.dispatch(item)
