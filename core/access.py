"""Who may talk to the agent, and where."""

from typing import Literal

from .channel import Sender
from .config.channels import ANYONE, ChannelSettings, GroupRule

Standing = Literal["owner", "paired", "unknown"]
Verdict = Literal["allow", "guest", "pair", "deny"]
"""``guest`` admits someone only by their pairing as a guest."""


def judge(settings: ChannelSettings, sender: Sender, standing: Standing) -> Verdict:
    """Return whether a sender is allowed, denied, or denied but given a code to ``pair`` with."""
    if sender.group:
        return "allow" if _may_speak_in_group(settings, sender, standing) else "deny"
    if settings.dm_policy == "disabled":
        return "deny"
    if settings.dm_policy == "open" or _is_known(settings, sender, standing):
        return "allow"
    return "pair" if settings.dm_policy == "pairing" else "deny"


def needs_mention(settings: ChannelSettings, sender: Sender) -> bool:
    """Return whether a message in the sender's group has to address the bot to be answered."""
    chosen = (rule.require_mention for rule in _rules(settings, sender))
    return next((each for each in chosen if each is not None), settings.require_mention)


def is_open_to_anyone(settings: ChannelSettings) -> bool:
    """Return whether a stranger can reach the agent, in a direct chat or in any group."""
    direct = settings.dm_policy == "open" or (
        settings.dm_policy != "disabled" and ANYONE in settings.allow_from
    )
    anywhere = settings.groups.get(ANYONE) or GroupRule()
    policy = anywhere.group_policy or settings.group_policy
    speakers = settings.group_allow_from if anywhere.allow_from is None else anywhere.allow_from
    return direct or policy == "open" or (policy == "allowlist" and ANYONE in speakers)


def may_admit_unpaired(settings: ChannelSettings, id: str) -> bool:
    """Return whether the config admits a sender somewhere, though they are not paired."""
    rules = settings.groups.values()
    lists = [settings.allow_from, settings.group_allow_from, *(r.allow_from or [] for r in rules)]
    has_open_group = any(rule.group_policy == "open" for rule in rules) or any(
        group in settings.group_allow_from for group in settings.groups
    )
    return is_open_to_anyone(settings) or has_open_group or any(_lists(each, id) for each in lists)


def _is_known(settings: ChannelSettings, sender: Sender, standing: Standing) -> bool:
    paired = standing == "paired" and settings.dm_policy != "allowlist"
    return standing == "owner" or paired or _lists(settings.allow_from, sender.id)


def _may_speak_in_group(settings: ChannelSettings, sender: Sender, standing: Standing) -> bool:
    rules = _rules(settings, sender)
    policy = next((rule.group_policy for rule in rules if rule.group_policy), settings.group_policy)
    if "disabled" in (policy, settings.group_policy) or (rules and not rules[0].enabled):
        return False
    speakers = next((rule.allow_from for rule in rules if rule.allow_from is not None), None)
    if speakers is not None:
        return standing == "owner" or _lists(speakers, sender.id)
    if policy == "open" or _lists(settings.group_allow_from, sender.id, *_places(sender)):
        return True
    # Listing a group opens the room to people we know, not to whoever is added to it.
    return bool(rules) and _is_known(settings, sender, standing)


def _places(sender: Sender) -> tuple[str, ...]:
    return (sender.address.chat, *sender.within)


def _rules(settings: ChannelSettings, sender: Sender) -> list[GroupRule]:
    """Return the entries of ``groups`` that cover the sender's chat, the most specific first."""
    return [settings.groups[id] for id in (*_places(sender), ANYONE) if id in settings.groups]


def _lists(allowed: list[str], *ids: str) -> bool:
    return any(id in allowed for id in (ANYONE, *ids))


def role_for(settings: ChannelSettings, sender: Sender) -> str:
    """Return the role set for the sender's topic, else their group, else the channel, or ""."""
    rules = _rules(settings, sender) if sender.group else []
    topics = [
        rule.topics[sender.address.thread] for rule in rules if sender.address.thread in rule.topics
    ]
    roles = [*(topic.role for topic in topics), *(rule.role for rule in rules), settings.role]
    return next(filter(None, roles), "")
