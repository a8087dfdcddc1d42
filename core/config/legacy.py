"""Reading a file of the TypeScript pi-gateway: each key works, draws a warning or is refused."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..plugin import Plugin
from .document import Document
from .legacy_values import drop_placeholder_ids, lower_file_limits
from .problems import KeyPath

PLUGIN_IDS = frozenset({"reload", "hot-reload"})

_IGNORED = {
    "gateway.auth.logToken": "the token is never logged; use `pi-gateway token` to print it",
    "gateway.commands": "nothing restarts the gateway from afar; remove it",
    "agent.skillsGateway": "list these under agent.skills",
    "agent.skillsBase": "list these under agent.skills",
    "agent.pool.messageTimeoutMs": "use agent.timeoutMs",
    "agent.gatewayPrompts.alwaysHeartbeat": "set agent.gatewayPrompts.heartbeat to true",
    "agents.list.*.heartbeat": "move it to heartbeat.agents.<id>",
    "agent.sandbox.scope": "each conversation has a sandbox of its own; remove it",
    "agent.modelFailover.maxRetries": "use pi's own retry settings, which apply to each model",
    "session.dataDir": "set $PI_GATEWAY_HOME to move the state; old sessions are not read",
    "session.continueOnRestart": "conversations always continue; use /new to start afresh",
    "media.workspaceOnly": "files are only ever sent from the workspace; remove it",
    "queue.collectDebounceMs": "a lone message never waits; remove it",
    "queue.dropPolicy": "a full queue refuses the new message and says so; remove it",
    "queue.poolWaitTtlMs": "waiting for a worker never fails; remove it",
    "queue.dedup": "repeats are recognised by message id, never by text; remove it",
    "queue.priority": "conversations are served in order of arrival; remove it",
}
_REFUSED = {
    "agent.tools.profile": "use agent.tools.allow or agent.tools.deny",
    "agent.tools.byChannel": "give an agent these tools, and bind it under agents.bindings",
}
_RESTRICT_NOTHING: tuple[Any, ...] = (None, True, {}, [], "open", "coding", "full")

_WAS_INERT = "had no effect in the TypeScript gateway and has one here; check its value"
_CHANGED = {
    "agent.timeoutMs": "limits the model's silence here, not the whole turn; check its value",
    "delegation.timeoutMs": "is not the limit of cron jobs here; set cron.timeoutMs for that",
    "heartbeat.prompt": "runs even with an empty checklist here; remove it to save those calls",
    "plugins.dirs": "only Python plugins are loaded from here; rewrite any in TypeScript",
    "channels.telegram.groups": "admits only known senders here; set allowFrom on a group for more",
    "channels.discord.guilds": "is an allow-list here; list every server and set its allowFrom",
    **dict.fromkeys(
        (
            "agent.gatewayPrompts",
            "agents.list.*.model",
            "agents.list.*.skills",
            "agents.list.*.extensions",
            "cron.jobs",
            "delegation.allowAgents",
        ),
        _WAS_INERT,
    ),
}


def adapt(document: Document, plugins: Mapping[str, Plugin[Any]]) -> None:
    """Rewrite the TypeScript gateway's keys in place, with a warning or an error for each."""
    _move_telegram(document)
    for path, advice in _found(document, plugins, _REFUSED, "refused_keys"):
        if document.get(path) in _RESTRICT_NOTHING:
            document.warn(path, "has no effect; it restricts nothing, so remove it")
        else:
            document.error(path, f"this restriction cannot be enforced; {advice}", at_key=True)
        document.take(path)
    for path, advice in _found(document, plugins, _IGNORED, "ignored_keys"):
        document.warn(path, f"has no effect; {advice}")
        document.take(path)
    for id in PLUGIN_IDS - plugins.keys():
        document.ignore(("plugins", "config", id), "saving the file applies it; remove this")
    # The warnings so far are about keys that only the TypeScript gateway had. A file without any
    # counts as written for this gateway, or people could never be rid of the warnings below.
    if document.warnings:
        document.is_legacy = True
        _warn_of_changed_meanings(document)
        _drop_formerly_ignored_keys(document, plugins)
        _supply_old_defaults(document)
    lower_file_limits(document)
    drop_placeholder_ids(document)


def _found(
    document: Document, plugins: Mapping[str, Plugin[Any]], own: Mapping[str, str], kind: str
) -> Iterator[tuple[KeyPath, str]]:
    for at, keys in [((), own), *((each.key, getattr(each, kind)) for each in plugins.values())]:
        for key, advice in keys.items():
            yield from ((path, advice) for path in document.find((*at, *key.split("."))))


def _move_telegram(document: Document) -> None:
    old, new = ("telegram",), ("channels", "telegram")
    block, channels = document.get(old), document.data.get("channels", {})
    if not isinstance(block, dict) or not isinstance(channels, dict):
        return
    document.warn(old, "is read as channels.telegram; move it there")
    if "telegram" not in channels:
        document.move(old, new)
    elif isinstance(channels["telegram"], dict):
        for key in list(block):
            if key not in channels["telegram"]:
                document.move((*old, key), (*new, key))
            elif block[key] != channels["telegram"][key]:
                document.error((*old, key), "channels.telegram has another value; keep one")
        document.take(old)


def _warn_of_changed_meanings(document: Document) -> None:
    for key, difference in _CHANGED.items():
        for path in document.find(tuple(key.split("."))):
            if document.get(path):
                document.warn(path, difference)
    for path in [*document.find(("cron",)), *document.find(("channels", "*"))]:
        if document.get((*path, "enabled")) is None and path[-1] != "webchat":
            document.warn(path, "is on here because the block exists; set enabled to say so")
    for path in document.find(("channels", "*", "streamMode")):
        if document.get(path) in ("block", "draft", "patch"):
            document.warn(path, 'is taken as "partial"; set that, or "off"')
    concise = ("plugins", "config", "concise-mode")
    if document.get((*concise, "enabled")) and not document.get((*concise, "channels")):
        document.warn((*concise, "channels"), "is every channel here unless you list some")


def _drop_formerly_ignored_keys(document: Document, plugins: Mapping[str, Plugin[Any]]) -> None:
    """Drop the keys that the TypeScript gateway ignored and that would be errors here."""
    auth = ("gateway", "auth")
    if document.get((*auth, "mode")) == "password":
        document.ignore((*auth, "token"), "the password is the secret; remove it")
    else:
        document.ignore((*auth, "password"), 'set mode to "password", or remove it')
    model = document.get(("agent", "model"))
    if isinstance(model, str) and "/" not in model:
        document.ignore(("agent", "model"), "set it to provider/model")
    configured_there = {each.key for each in plugins.values()}
    for path in document.find(("plugins", "config", "*")):
        if path not in configured_there:
            document.ignore(path, "no plugin reads it; remove it")
    for path in document.find(("channels", "*")):
        if path not in configured_there and document.get((*path, "enabled")) is False:
            document.ignore(path, "there is no such channel here; remove it")
    for path in document.find(("cron", "jobs", "*", "delivery", "channel")):
        if not document.get((*path[:-1], "to")):
            document.warn(path, "has no effect; the owner is written to unless you set `to`")
            document.take(path)


def _supply_old_defaults(document: Document) -> None:
    for account in (("channels", "telegram"), ("channels", "telegram", "accounts", "*")):
        for path in document.find((*account, "audio")):
            audio = document.get(path)
            if isinstance(audio, dict) and not audio.keys() & {"provider", "baseUrl"}:
                document.warn((*path, "provider"), 'is taken as "groq"; set it to say so')
                audio["provider"] = "groq"
    ids = [document.get(path) for path in document.find(("agents", "list", "*", "id"))]
    listed = document.get(("agents", "list"))
    is_unlisted = document.get(("agents", "default")) in (None, "main") and "main" not in ids
    if ids and is_unlisted and isinstance(listed, list):
        document.warn(
            ("agents", "default"), 'is "main", which is not listed; list it or set another'
        )
        listed.append({"id": "main"})
