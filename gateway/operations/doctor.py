"""Checking an installation. Nothing here changes the state or takes a message from a platform."""

import os
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.config.loading import Config
from ...core.config.problems import ConfigError
from ...core.config.redaction import Redactor, secrets_among, secrets_in
from ..base.errors import GatewayError
from ..base.home import Home
from ..config.file import ConfigFile
from ..config.snapshot import locate_pi
from ..http.server import bind
from ..store.database import Executes
from ..store.inspection import (
    damaged_rows,
    damaged_sessions,
    fault_in,
    is_outdated,
    repaired_conversations,
)
from ..store.sqlite import connect
from .findings import Finding
from .lost_store import folders_set_aside, is_store_lost
from .paths import workspaces
from .probes import clash_finding, run_probes

Status = Mapping[str, Any]

_LISTED = 10
_LOW_DISK_MB = 200
_RESTART = "`pi-gateway stop`, then start it again"


def examine(
    file: ConfigFile, home: Home, ask_daemon: Callable[[], Status], *, offline: bool
) -> Iterator[Finding]:
    """Yield each finding as soon as it is known, since the last ones take a while."""
    config = None
    try:
        config = file.load()
    except ConfigError as error:
        yield Finding("broken", "config", str(error), "mend it; pi and the model were not checked")
    redact = Redactor(secrets_among(os.environ) | (secrets_in(config) if config else set()))
    seen = set()  # The daemon and the probes may both know of a clash.
    for finding in _findings(config, file, home, ask_daemon, offline=offline):
        if finding not in seen:
            seen.add(finding)
            yield replace(finding, text=redact(finding.text))


def _findings(
    config: Config | None,
    file: ConfigFile,
    home: Home,
    ask_daemon: Callable[[], Status],
    *,
    offline: bool,
) -> Iterator[Finding]:
    if config:
        yield from _config(config, file.path)
    try:
        yield from _permissions(config, file.path, home)
        url = config and config.settings.store.url
        yield from _shared_store(url.get_secret_value()) if url else _store(home)
        daemon = home.running()
    except OSError as error:
        yield Finding("broken", "files", str(error), "run this as the gateway's own user")
        return
    if daemon:
        try:
            yield from _daemon(ask_daemon(), daemon.url)
        except GatewayError as error:
            yield Finding("broken", "port", str(error), f"wait a little, or {_RESTART}")
    elif config:
        yield _port(config)
    if config:
        yield from _agent(file, config, offline=offline, plugins=not daemon)


def _config(config: Config, path: Path) -> Iterator[Finding]:
    yield Finding("ok", "config", str(path) if path.exists() else "no file, so defaults apply")
    for warning in config.warnings:
        yield Finding("warning", "config", str(warning), "edit that line")


def _permissions(config: Config | None, path: Path, home: Home) -> Iterator[Finding]:
    found = []
    text = config.document.source.text if config else ""
    has_secrets = config and any(secret and secret in text for secret in secrets_in(config))
    # Whoever can edit the config can run commands as this user.
    private = {home.root: 0o077, home.token: 0o077, path: 0o066 if has_secrets else 0o022}
    for each, forbidden in private.items():
        if each.exists() and (excess := each.stat().st_mode & forbidden):
            problem = f"other users can {'change' if excess & 0o022 else 'read'} {each}"
            found.append((problem, f"chmod go-rwx {shlex.quote(str(each))}"))
    folders = workspaces(config.settings, home).values() if config else ()
    wanted = (home.database, home.histories, home.log, *folders)
    for each in dict.fromkeys(map(_nearest, wanted)):
        if not os.access(each, os.R_OK | os.W_OK) or (each.is_file() and each not in wanted):
            found.append((f"cannot write in {each}", "give it to this user, or use another folder"))
    yield from (Finding("broken", "files", *each) for each in found)
    if not found:
        yield Finding("ok", "files", "private and writable")


def _nearest(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if each.exists())


def _store(home: Home) -> Iterator[Finding]:
    free = shutil.disk_usage(_nearest(home.database)).free // 2**20
    for folder in folders_set_aside(home):
        text = f"an earlier store was lost, and its histories are in {folder}"
        yield Finding("warning", "store", text, "`pi-gateway restore` a backup, or delete them")
    if is_store_lost(home):
        remedy = "`pi-gateway restore` a backup; or start, and every conversation begins afresh"
        yield Finding("broken", "store", f"{home.database} is empty or gone", remedy)
    elif not home.database.exists():
        yield Finding("ok", "store", "none yet; the first start makes it")
    elif fault := fault_in(home.database):
        remedy = "upgrade pi-gateway if it is newer, or else `pi-gateway restore` a backup"
        if not free:  # SQLite needs some room even to read a sound store.
            remedy = "free some space, and run this again"
        yield Finding("broken", "store", f"{home.database} {fault}", remedy)
    else:
        with closing(connect(home.database, read_only=True)) as db:
            yield from _rows(db, str(home.database), outdated=is_outdated(home.database))
    if free < _LOW_DISK_MB:
        text = f"the disk has {free} MB left"
        yield Finding("warning" if free else "broken", "store", text, "free some space")


def _shared_store(url: str) -> Iterator[Finding]:
    from ..cluster.connection import connected
    from ..cluster.schema import STEPS, format_of

    try:
        with connected(url, 0, format_of) as db:
            name = f"PostgreSQL database {db.raw.info.dbname} on {db.raw.info.host}"
            if version := format_of(db):
                yield from _rows(db, name, outdated=version < len(STEPS))
            else:
                yield Finding("ok", "store", name)
    except GatewayError as error:
        yield Finding("broken", "store", str(error), "check store.url and the server")


def _rows(db: Executes, name: str, *, outdated: bool) -> Iterator[Finding]:
    damaged = [*damaged_rows(db), *(() if outdated else damaged_sessions(db))]
    for what, consequence in damaged[:_LISTED]:
        yield Finding(
            "broken", "store", f"{what} is damaged", f"{consequence}; or restore a backup"
        )
    if len(damaged) > _LISTED:
        more = f"{len(damaged) - _LISTED} more rows are damaged"
        yield Finding("broken", "store", more, "check the disk, and restore a backup")
    for key in repaired_conversations(db)[:_LISTED]:
        text = f"the conversation {key!r} was damaged, and its settings have been reset"
        remedy = "set its /model, /think and /role again; or restore a backup"
        yield Finding("warning", "store", text, remedy)
    if not damaged:
        yield Finding("ok", "store", name)


def _port(config: Config) -> Finding:
    listener = config.settings.gateway
    named = os.environ.get("PI_GATEWAY_PORT", "")
    port = int(named) if named.isdecimal() and int(named) < 2**16 else listener.port
    try:
        bind(listener.bind, port).close()
    except GatewayError as error:
        return Finding("broken", "port", str(error), "change gateway.port or gateway.bind")
    return Finding("ok", "port", f"{port or 'any port'} is free; the daemon is not running")


def _daemon(status: Status, url: str) -> Iterator[Finding]:
    yield Finding("ok", "port", f"pid {status['pid']} answers on {url}")
    if error := status["config"]["error"]:
        yield Finding("broken", "config", f"the last edit was not applied: {error}", "mend it")
    if keys := status["config"]["needsRestart"]:
        yield Finding(
            "warning", "config", f"not in force yet: {', '.join(keys)}", "`pi-gateway restart`"
        )
    yield from map(clash_finding, status.get("clashes", ()))  # An older daemon lists none.
    if status["demo"]:
        yield Finding("warning", "model", "the daemon is running the scripted demo", _RESTART)
    if count := status["outbox"]["failedCount"]:
        remedy = "`pi-gateway status` lists them; `pi-gateway outbox retry` tries again"
        yield Finding("warning", "outbox", f"undeliverable messages: {count}", remedy)
    for channel in status["channels"]:
        name, state = channel["name"], channel["state"]
        if state in ("connected", "standby"):
            yield Finding("ok", name, state)
        elif state == "connecting":
            yield Finding("warning", name, state, "run this again in a moment")
        elif state == "failed":  # Its error names the remedy.
            yield Finding("broken", name, f"{state}: {channel['error']}", "")
        else:
            remedy = "check the network and this channel's settings"
            yield Finding("broken", name, f"{state}: {channel['error']}", remedy)


def _agent(file: ConfigFile, config: Config, *, offline: bool, plugins: bool) -> Iterator[Finding]:
    try:
        pi = locate_pi(config)
    except (ConfigError, GatewayError) as error:
        yield Finding("broken", "pi", str(error), "mend agent.piCliPath, or unset it")
        pi = ()
    yield from run_probes(file, config, pi, offline=offline, plugins=plugins)
