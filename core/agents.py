"""Choosing the agent for a message, and resolving that agent's settings."""

from collections.abc import Container
from dataclasses import replace

from .config.agents import AgentEntry, Agents, Delegation, Match, Peer, RoleCapabilities
from .config.schema import AgentSettings, GatewayConfig
from .messages import API, Message
from .routing import split_command


def agent_in_key(session_key: str, agents: Agents) -> str | None:
    """Return the configured agent that a key of the form ``agent:<id>:...`` names, or None."""
    kind, _, rest = session_key.partition(":")
    id = rest.partition(":")[0]
    return id if kind == "agent" and id in agents.by_id else None


def with_agent(
    message: Message, agents: Agents, commands: Container[str], replied_to: str = ""
) -> Message:
    """Return the message with its agent chosen, and any ``/<agent>`` taken off its text.

    ``replied_to`` is the agent whose answer it replies to, which counts as if it were named. An
    agent that has ``forGuests`` set makes a guest of anyone but an owner.
    """
    message = _with_choice(message, agents, commands, replied_to)
    is_for_guests = any(each.for_guests and each.id == message.agent for each in agents.entries)
    guest = (message.guest or is_for_guests) and not _acts_for_owner(message)
    return message if guest == message.guest else replace(message, guest=guest)


def _acts_for_owner(message: Message) -> bool:
    return message.owner or bool(message.background and message.background.for_owner)


def _with_choice(
    message: Message, agents: Agents, commands: Container[str], replied_to: str
) -> Message:
    if message.agent or not agents.entries:
        return replace(message, agent=message.agent or agents.default_id)
    bound = bound_agent(message, agents)
    usual = agent_in_key(message.session_key, agents) or bound or agents.default_id
    name, rest = split_command(message.text) or ("", "")
    has_content = rest or message.attachments or message.quoted or message.partial
    if not (has_content and name in agents.by_id and name not in commands):
        name, rest = replied_to, message.text
    wanted = agents.by_id.get(name)
    # A binding or a list of tools may be what confines someone, so only an owner can step out.
    entry = agents.by_id[usual]
    confined = bound or entry.tools or entry.for_guests or message.guest
    if wanted and (message.owner or name == usual or not (confined or wanted.owners_only)):
        key = message.session_key
        if key and name != usual:
            key = f"agent:{name}:{key}"
        return replace(message, agent=name, text=rest, session_key=key)
    return replace(message, agent=usual)


def is_unusual_agent(message: Message, agents: Agents) -> bool:
    """Return whether a chat's message went to another agent than it would have gone to unasked."""
    is_in_chat = message.platform_id or (message.interactive and message.address.channel != API)
    if not (agents.entries and is_in_chat):  # The press of a button has no id on the platform.
        return False
    return message.agent != (bound_agent(message, agents) or agents.default_id)


def bound_agent(message: Message, agents: Agents) -> str | None:
    """Return the agent of the best matching binding, or None. Of equals, the first wins."""
    scored = ((_score(each.match, message), each.agent_id) for each in agents.bindings)
    matching = (each for each in scored if each[0] >= 0)
    return max(matching, key=lambda each: each[0], default=(0, None))[1]


def admits_only_as_guests(agents: Agents, channel: str) -> bool:
    """Return whether a channel's messages can only go to agents that have ``forGuests`` set."""
    bindings = [each for each in agents.bindings if each.match.channel in (None, channel)]
    ids = {each.agent_id for each in bindings}
    if not any(
        each.match.model_dump(exclude_defaults=True).keys() <= {"channel"} for each in bindings
    ):
        ids.add(agents.default_id)
    return ids <= {each.id for each in agents.entries if each.for_guests}


def _score(match: Match, message: Message) -> int:
    """Return how specifically a binding matches a message, or -1 if any given field differs."""
    to = message.address
    own = (to.thread or to.chat) if message.group else (message.sender or to.chat)
    tests = (
        (match.peer, 8, _is_peer(match.peer, message, own, to.chat)),
        (match.parent_peer, 7, bool(to.thread) and _is_peer(match.parent_peer, message, to.chat)),
        (match.roles, 6, bool(set(match.roles) & set(message.sender_roles))),
        (match.guild_id, 4, match.guild_id in message.within),
        (match.account_id, 2, match.account_id in (to.account or "default", "*")),
        (match.channel, 1, match.channel == to.channel),
    )
    if any(given and not holds for given, _, holds in tests):
        return -1
    return sum(points for given, points, _ in tests if given)


def _is_peer(peer: Peer | None, message: Message, *ids: str) -> bool:
    if peer is None or peer.id not in ids:
        return False
    return peer.kind is None or (peer.kind in ("group", "channel")) == message.group


def settings_of(config: GatewayConfig, entry: AgentEntry, role: str | None) -> AgentSettings:
    """Return the ``agent`` settings with one agent's entry and one role applied to them."""
    base, extra = config.agent, config.roles.capabilities.get(role or "") or RoleCapabilities()
    # Agents keep out of each other's files unless they are given the same folder.
    shared = base.workspace if entry.id == config.agents.default_id else None
    prompts = (base.append_system_prompt, entry.append_system_prompt)
    return base.model_copy(
        update={
            "workspace": config.roles.workspace_dirs.get(role or "") or entry.workspace or shared,
            "model": entry.model or base.model or base.model_failover.primary,
            "tools": entry.tools or base.tools,
            "skills": [*extra.skills, *entry.skills, *base.skills],
            "extensions": [*base.extensions, *entry.extensions, *extra.extensions],
            "prompt_templates": [*base.prompt_templates, *extra.prompt_templates],
            "append_system_prompt": "\n\n".join(filter(None, prompts)),
        }
    )


def delegation_of(config: GatewayConfig, entry: AgentEntry) -> Delegation:
    """Return the ``delegation`` settings, overridden by the keys that an agent sets itself."""
    own = entry.delegation
    return config.delegation.model_copy(
        update={k: getattr(own, k) for k in own.model_fields_set} if own else {}
    )


def colleagues_of(config: GatewayConfig, entry: AgentEntry) -> list[AgentEntry]:
    """Return the other agents that the config lets an agent delegate to."""
    allowed = delegation_of(config, entry).allow_agents
    others = (each for each in config.agents.by_id.values() if each.id != entry.id)
    return [each for each in others if each.id in allowed or "*" in allowed]


def colleagues_for(config: GatewayConfig, message: Message) -> list[str]:
    """Return the ids of the agents that this message's turn may delegate to.

    A sender who is no owner must gain no rights by delegating, so they may get fewer or none.
    """
    entry = config.agents.by_id[message.agent]
    colleagues = colleagues_of(config, entry)
    if _acts_for_owner(message):
        return [each.id for each in colleagues]
    if message.guest:
        return []
    # Look for any binding to the agent, since a scheduled job matches none itself.
    bound = any(each.agent_id == entry.id for each in config.agents.bindings)
    confined = bound or entry.tools or message.role or message.delegated_by
    has_own_list = entry.delegation and "allow_agents" in entry.delegation.model_fields_set
    if confined and not has_own_list:
        return []
    return [each.id for each in colleagues if not each.owners_only]
