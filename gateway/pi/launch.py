"""Launch specs: everything that a pi process is started with."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ...core.config.agents import Tools
from ...core.config.jsonc import Source
from ...core.config.loading import Config
from ...core.config.schema import AgentSettings, LocalModel
from ...core.proxies import PROXY_VARIABLE
from ...core.system_prompts import Layer, render
from ..base.home import Home
from .logins import Logins
from .proxies import with_proxies_for_pi
from .sandbox import Wrapper, sandbox_for, settings_folder
from .variables import PROVIDER_KEY, for_sandbox

LOCAL_PROVIDER = "local"

_JS = Path(__file__).with_name("js")
_TOOLS, _COMPLETER, _TRUST, _SANDBOXED, _RENEW, _TERMINAL = (
    (_JS / f"{name}.mjs").read_text(encoding="utf-8")
    for name in ("tools", "completer", "trust", "sandboxed", "renew", "terminal")
)
# These are read now and copied later, so that an upgrade cannot change them under a running daemon.
_HOST = {
    f"{name}.mjs": (_JS / f"{name}.mjs").read_text(encoding="utf-8")
    for name in ("host", "batches", "session", "setup", "extensions", "faults")
}
# Our extensions import these, and find them in their own folder.
_MODULES = {
    f"{name}.mjs": (_JS / f"{name}.mjs").read_text(encoding="utf-8")
    for name in (
        *("window", "budgets", "summary", "tokens", "spending"),
        *("append", "guests", "commands", "notes"),
    )
}
_RPC = ("--mode", "rpc", "--no-session", "--no-themes")
_FOR_GUEST = ("--no-approve", "--no-context-files", "--no-mcp", "--extension", "builtin:llama.cpp")
_PROMPT_FLAG = "--append-system-prompt"
_LOCAL_KEY = "PI_GATEWAY_MODEL_KEY"
_BOT_SECRET = re.compile(r"PI_GATEWAY_.*|.*_(BOT_TOKEN|APP_TOKEN|APP_SECRET)")


class Setup(NamedTuple):
    """What belongs to a whole process. Sessions can share a host only if they agree on it."""

    pi: tuple[str, ...]
    environment: tuple[tuple[str, str], ...]
    workspace: Path


@dataclass(frozen=True)
class LaunchSpec:
    """How a pi process is started, or a session is set up inside a shared one."""

    command: tuple[str, ...]
    environment: tuple[tuple[str, str], ...] = field(repr=False)
    workspace: Path
    files: Mapping[Path, str] = field(compare=False, repr=False)
    """The files to write before the start. Their names, in ``command``, are content hashes."""
    layers: tuple[str, ...] = field(compare=False)
    sandbox: Wrapper | None = None
    history: Path | None = None
    """The one conversation that a sandboxed worker can see."""
    history_inode: int = 0
    """The history's inode. A mount keeps showing a replaced file, so that needs a new worker."""
    has_local_model: bool = False
    logins: Logins | None = None
    """How a sandboxed worker's logins are renewed."""
    variant_of: "LaunchSpec | None" = field(default=None, repr=False)
    """The config's own spec that this one was derived from, as for a project."""

    def __hash__(self) -> int:
        return hash(self.command)

    def mounting(self, history: Path | None, inode: int = 0) -> "LaunchSpec":
        """Return the spec of a sandboxed worker that sees this history, or none."""
        return replace(self, history=history, history_inode=inode) if self.sandbox else self

    def is_among(self, configured: Container["LaunchSpec"]) -> bool:
        """Return whether this is one of a config's specs, or was derived from one."""
        return (self.variant_of or self.mounting(None)) in configured

    def adding(self, *options: str) -> "LaunchSpec":
        return replace(self, command=(*self.command, *options))

    def as_host(self) -> "LaunchSpec":
        """Return the spec of a shared host for this setup.

        The host's own session is never prompted, so it loads nothing of the user's.
        """
        given = self.arguments
        prompt = given[given.index(_PROMPT_FLAG) :][:2] if _PROMPT_FLAG in given else ()
        bare = ("--no-extensions", "--no-skills", "--no-prompt-templates", "--no-context-files")
        untrusting = ["--no-approve"] if "--no-approve" in given else []
        folder = next(iter(self.files)).with_name("host")
        extensions = ("builtin:llama.cpp", folder / "host.mjs", _JS / "sdk.mjs")
        own = [part for each in extensions for part in ("--extension", str(each))]
        files = {**self.files, **{folder / name: text for name, text in _HOST.items()}}
        command = (*self.setup.pi, *_RPC, *prompt, *bare, *untrusting, *own)
        return replace(self, command=command, files=files)

    @cached_property
    def setup(self) -> Setup:
        return Setup(self.command[: -len(self.arguments)], self.environment, self.workspace)

    @property
    def arguments(self) -> tuple[str, ...]:
        """The command without the program."""
        return self.command[self.command.index("--mode") :]

    @property
    def names_model(self) -> bool:
        return "--model" in self.command

    @property
    def whole_command(self) -> list[str]:
        return [*(self.sandbox.around(self.history) if self.sandbox else ()), *self.command]


@dataclass(frozen=True)
class Launcher:
    """Builds the launch specs of one config. Reads files, so it runs in a thread."""

    config: Config
    home: Home
    pi: tuple[str, ...]
    secrets: Collection[str]

    @property
    def private(self) -> list[Path]:
        """The gateway's own files."""
        return [
            Path(self.config.document.source.name),
            self.home.root,
            *self.config.settings.plugins.dirs,
            *self.config.private_files,
        ]

    def launch(
        self,
        agent: AgentSettings,
        layers: Sequence[Layer],
        tools: Sequence[Mapping[str, Any]],
        *,
        guest: bool = False,
    ) -> LaunchSpec:
        """Return the spec of an agent's workers, with these prompt layers and gateway tools."""
        given = [(_PROMPT_FLAG, render(layers), ".md"), _extension(agent, tools, guest=guest)]
        given += [] if guest else [("--extension", _TRUST, ".mjs")]
        if agent.system_prompt:
            given.append(("--system-prompt", self._text_or_file(agent.system_prompt), ".md"))
        options = _options(agent, [tool["name"] for tool in tools])
        if guest:
            options += _FOR_GUEST
            # With no tool left, --tools would be left out. An empty prompt displaces SYSTEM.md.
            options += [] if agent.tools.allow else ["--no-tools"]
            options += [] if agent.system_prompt else ["--system-prompt", ""]
        launch = self._launch(agent, given, options, tuple(layer.id for layer in layers))
        if not launch.sandbox:
            return launch
        # Completions skip this filter: they may name any model, and have no tool to read a key.
        kept = for_sandbox(agent, dict(launch.environment))
        return replace(launch, environment=tuple(kept.items()))

    def completion_launch(self, agent: AgentSettings) -> LaunchSpec:
        """Return the spec for completions. It loads extensions, since one may be the provider."""
        bare = {"tools": Tools(), "skills": [], "prompt_templates": [], "no_skills": True}
        options = _options(agent.model_copy(update=bare), [])
        options += ["--no-tools", "--no-context-files", "--no-mcp"]
        given = [_extension(agent, []), ("--extension", _COMPLETER, ".mjs")]
        return self._launch(agent, given, options, ())

    def terminal_launch(
        self, agent: AgentSettings, folder: Path, session: Path, scratch: Path
    ) -> LaunchSpec:
        """Return the spec of pi's own interface on a session, without our prompt and tools.

        Its files go into ``scratch``, since a daemon that restarts empties the usual folder.
        """
        text = _extension(agent, [], source=_TERMINAL)[1]
        path = scratch / "pi-gateway.mjs"
        files = {path: text, scratch / "guests.mjs": _MODULES["guests.mjs"]}
        options = ("--session", str(session), "--extension", str(path), *_options(agent, []))
        return LaunchSpec((*self.pi, *options), self.environment(agent), folder, files, ())

    def _launch(
        self,
        agent: AgentSettings,
        given: list[tuple[str, str, str]],
        options: list[str],
        layers: tuple[str, ...],
    ) -> LaunchSpec:
        assert agent.workspace, "a resolved agent always has one"
        is_sandboxed = agent.sandbox.mode != "off"
        if is_sandboxed:  # It is first, since it needs the dialogs that tools.mjs turns off.
            given = [("--extension", _SANDBOXED, ".mjs"), *given]
        command, files = list(_RPC), {}
        for flag, text, suffix in given:
            path = self._path_for(text, suffix)
            files[path] = text
            command += [flag, str(path)]
        files |= {self.home.launch / name: text for name, text in _MODULES.items()}
        environment, pi, wrapper, logins = self.environment(agent), self.pi, None, None
        if is_sandboxed:
            pi, logins = tuple(agent.sandbox.pi) or pi, self._logins(agent, environment)
            wrapper = sandbox_for(
                agent, self.pi, list(files), self.private, logins.settings, logins.copies
            )
            files[self._path_for(_RENEW, ".mjs")] = _RENEW
        return LaunchSpec(
            (*pi, *command, *options),
            environment,
            agent.workspace,
            files,
            layers,
            wrapper,
            has_local_model=agent.local_model is not None,
            logins=logins,
        )

    def _path_for(self, text: str, suffix: str) -> Path:
        return self.home.launch / (hashlib.sha256(text.encode()).hexdigest()[:24] + suffix)

    def _logins(self, agent: AgentSettings, environment: tuple[tuple[str, str], ...]) -> Logins:
        # An extension may be the provider. But this pi is not confined, so it loads no project,
        # and no extension beside which the agent could have put a file for it to import.
        writable = [each.resolve() for each in (agent.workspace, *agent.sandbox.writable) if each]
        extensions = [self._path_for(_RENEW, ".mjs")] + [
            path
            for path in agent.extensions
            if not any(
                step.resolve().is_relative_to(folder)
                for step in (path, *path.parents)
                for folder in writable
            )
        ]
        options = ["--offline", "--no-approve", "--no-mcp", "--no-skills", "--no-context-files"]
        options += [part for path in extensions for part in ("--extension", str(path))]
        options += ["--no-extensions"] if agent.no_extensions else []
        settings = settings_folder(dict(environment))
        copies = self._path_for(str(settings), ".logins")
        return Logins(settings, copies, (*self.pi, *_RPC, *options), environment)

    def environment(self, agent: AgentSettings) -> tuple[tuple[str, str], ...]:
        """Return the user's environment without the gateway's secrets."""
        kept = {
            name: value for name, value in os.environ.items() if self._may_pass_to_pi(name, value)
        }
        runtime, local = agent.runtime, agent.local_model
        added = {
            "PI_CODING_AGENT_DIR": runtime.agent_dir,
            "PI_PACKAGE_DIR": runtime.package_dir,
            # pi lists a provider only when it has a key, though local servers want none.
            _LOCAL_KEY: local and (local.api_key.get_secret_value() if local.api_key else "none"),
        }
        kept |= {name: str(value) for name, value in added.items() if value}
        # pi needs its proxy, even if a channel's settings hold the same password.
        kept |= {name: os.environ[name] for name in filter(PROXY_VARIABLE.fullmatch, os.environ)}
        return tuple(sorted(with_proxies_for_pi(kept, local.base_url if local else "").items()))

    def _may_pass_to_pi(self, name: str, value: str) -> bool:
        # A key that the config also uses, say for transcription, may be the very one that pi needs.
        if PROVIDER_KEY.fullmatch(name):
            return True
        if name == "PGPASSWORD" and self.config.settings.store.url:
            return False
        return not _BOT_SECRET.fullmatch(name) and not any(
            secret == value or (len(secret) >= 12 and secret in value) for secret in self.secrets
        )

    def _text_or_file(self, value: str) -> str:
        try:
            folder = Path(self.config.document.source.name).parent
            data = (folder / Path(value).expanduser()).read_bytes()
        except (OSError, ValueError, RuntimeError):
            return value
        return Source.decode(value, data).text


def configured_model(agent: AgentSettings) -> str | None:
    """Return the model that the config names, or None if the choice is pi's."""
    return agent.model or local_model_name(agent)


def local_model_name(agent: AgentSettings) -> str | None:
    """Return pi's name for ``agent.localModel``, if that is set."""
    return f"{LOCAL_PROVIDER}/{agent.local_model.model}" if agent.local_model else None


def _extension(
    agent: AgentSettings,
    tools: Sequence[Mapping[str, Any]],
    *,
    guest: bool = False,
    source: str = _TOOLS,
) -> tuple[str, str, str]:
    settings = {
        "tools": tools,
        "provider": _provider(agent.local_model),
        "guest": guest,
        "usesDefaultTools": agent.tools.allow is None,
    }
    return "--extension", f"const settings = {json.dumps(settings)};\n{source}", ".mjs"


def _provider(local: LocalModel | None) -> dict[str, Any] | None:
    if local is None:
        return None
    model = {
        "id": local.model,
        "name": local.model,
        "reasoning": False,
        "input": ["text", "image"] if local.images else ["text"],
        "cost": {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0},
        "contextWindow": local.context_window,
        "maxTokens": local.max_tokens,
    }
    return {
        "name": LOCAL_PROVIDER,
        "baseUrl": local.base_url,
        "api": "openai-completions",
        "apiKey": f"${_LOCAL_KEY}",
        "models": [model],
    }


def _options(agent: AgentSettings, own_tools: list[str]) -> list[str]:
    allow = agent.tools.allow
    valued: list[tuple[str, object]] = [
        ("--model", configured_model(agent)),
        ("--thinking", agent.thinking_level),
        # --tools drops every tool that it does not name, an extension's too.
        ("--tools", None if allow is None else ",".join(dict.fromkeys([*allow, *own_tools]))),
        ("--exclude-tools", ",".join(agent.tools.deny)),
        *(("--extension", path) for path in agent.extensions),
        *(("--skill", path) for path in agent.skills),
        *(("--prompt-template", path) for path in agent.prompt_templates),
    ]
    switches = {
        "--no-extensions": agent.no_extensions,
        "--no-skills": agent.no_skills,
        "--no-prompt-templates": agent.no_prompt_templates,
    }
    options = [part for flag, value in valued if value for part in (flag, str(value))]
    return options + [flag for flag, on in switches.items() if on]
