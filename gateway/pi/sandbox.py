"""Confining pi to its workspace and one conversation's history. These functions read the disk."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...core.config.schema import AgentSettings
from ..base.errors import GatewayError
from .logins import LOGIN_FILES

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store")
_ISOLATION = ("--unshare-all", "--share-net", "--die-with-parent", "--cap-drop", "ALL")
# The user's own conversations with pi, and a place where the gateway's config may be.
_NOT_PIS_SETTINGS = ("sessions", "pi-gateway")
_HISTORY = "{history}"
_GATEWAYS_CODE = (
    Path(sys.prefix),
    Path(sys.base_prefix),
    *(Path(__file__).parents[2] / each for each in ("core", "gateway", "plugins")),
)

Mount = tuple[Path, bool]
"""A path, and whether it may be written."""
Step = tuple[Path, list[str]]
"""A path, and the options of bubblewrap that put something there."""


class NoSandbox(GatewayError):
    """The config asks for a sandbox that cannot be set up here."""


@dataclass(frozen=True)
class Wrapper:
    """The command line that goes in front of pi's, in three parts."""

    before: tuple[str, ...]
    history: tuple[str, ...]
    """The arguments that mount the history. They are left out when there is no conversation."""
    after: tuple[str, ...]

    def around(self, history: Path | None) -> list[str]:
        """Return the whole wrapper command, with this history file mounted if there is one."""
        mounted = [part.replace(_HISTORY, str(history)) for part in self.history] if history else []
        return [*self.before, *mounted, *self.after]


def settings_folder(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("PI_CODING_AGENT_DIR", "~/.pi/agent")).expanduser()


def sandbox_for(
    agent: AgentSettings,
    pi: Sequence[str],
    launch_files: list[Path],
    private: list[Path],
    settings: Path,
    login_copies: Path,
) -> Wrapper:
    """Return the wrapper that confines an agent's pi and hides ``private``. Raises NoSandbox.

    The files in ``login_copies`` take the place of the logins in pi's ``settings``.
    """
    assert agent.workspace, "a resolved agent always has one"
    writable = [agent.workspace, *agent.sandbox.writable]
    _secure(settings, writable)
    readable = [
        *(
            each
            for each in settings.glob("*")
            if each.name not in _NOT_PIS_SETTINGS and each.suffix != ".lock"
        ),
        *launch_files,
        *agent.extensions,
        *agent.skills,
        *agent.prompt_templates,
        *agent.sandbox.readable,
    ]
    # A new file among the settings could be an extension, which any pi outside would run. So the
    # folder is hidden like ours, and what it holds today is put back to be read.
    private = [*private, settings, *(settings / name for name in _NOT_PIS_SETTINGS)]
    if not agent.sandbox.command:
        readable = _mountable([*_programs(pi), *readable], writable, private)
    readable += _within(writable, [*readable, *_GATEWAYS_CODE])
    mounts: list[Mount] = [(path, False) for path in dict.fromkeys(readable)]
    mounts += [(path, True) for path in writable]
    copies = {settings / name: login_copies / name for name in LOGIN_FILES}
    mounts = [mount for mount in mounts if mount[0] not in copies]
    if agent.sandbox.command:
        return _own_wrapper(agent.sandbox.command, agent.workspace, mounts, copies, private)
    return _bubblewrap(agent.workspace, settings, mounts, copies, private)


def _secure(settings: Path, writable: list[Path]) -> None:
    """Make sure that pi's settings folder exists to be hidden, and that pi cannot replace it."""
    for folder in (each.resolve() for each in writable):
        if folder == settings.resolve():
            raise NoSandbox(f"{settings} holds pi's settings, and may not be written")
        for step in (settings, *settings.parents):
            if step.is_symlink() and step.parent.resolve().is_relative_to(folder):
                raise NoSandbox(
                    f"{step} leads to pi's settings, and is a link that pi could replace"
                )
        if settings.resolve().is_relative_to(folder):
            with suppress(OSError):
                settings.mkdir(0o700, parents=True, exist_ok=True)


def _mountable(paths: list[Path], writable: list[Path], private: list[Path]) -> list[Path]:
    """Replace each symlink that is already visible by its target, since a link takes no mount."""
    shown = {*paths, *writable}

    def shows(path: Path) -> bool:
        return next((each for each in path.parents if each in {*shown, *private}), None) in shown

    return [path.resolve() if path.is_symlink() and shows(path) else path for path in paths]


def _within(writable: list[Path], paths: list[Path]) -> list[Path]:
    """Return where ``paths``, or their link targets, can be reached through a writable folder."""
    return [
        folder / real.relative_to(folder.resolve())
        for real in (each.resolve() for each in paths if each.exists())
        for folder in writable
        if folder.resolve() in real.parents
    ]


def _programs(pi: Sequence[str]) -> Iterator[Path]:
    # With systemd-resolved, this file is a link out of /etc.
    yield from (*map(Path, _SYSTEM), Path("/etc/resolv.conf").resolve())
    for part in map(Path, pi):
        real = part.resolve()
        packages = [each for each in real.parents if each.name == "node_modules"]
        yield from (packages[-1], part) if packages else (real, part)
        if (libraries := real.parent.parent / "lib").is_dir() and not packages:
            yield libraries


def _bubblewrap(
    workspace: Path,
    settings: Path,
    mounts: list[Mount],
    copies: Mapping[Path, Path],
    private: list[Path],
) -> Wrapper:
    if not (bwrap := shutil.which("bwrap")):
        raise NoSandbox("bubblewrap is not installed; install it, or set agent.sandbox.command")
    steps = [
        (path, ["--bind" if writable else "--ro-bind-try", str(path), str(path)])
        for path, writable in mounts
    ]
    steps += [(path, ["--ro-bind-try", str(copy), str(path)]) for path, copy in copies.items()]
    for mount in mounts:
        steps += _covers(mount, private)
    steps += _pins(steps)
    # Outer paths first, so that the workspace inside a hidden state folder comes back.
    # Binding a folder brings back what was hidden at that very path, so the covers go last.
    steps.sort(key=lambda step: (len(step[0].parts), step[1][0] == "--tmpfs"))
    scratch = ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--dir", str(settings)]
    before = (bwrap, *_ISOLATION, *scratch, *(part for _, step in steps for part in step))
    return Wrapper(before, ("--bind", _HISTORY, _HISTORY), ("--chdir", str(workspace), "--"))


def _covers(mount: Mount, private: list[Path]) -> Iterator[Step]:
    """Yield the steps that hide what is private in one mount."""
    mounted = mount[0]
    exposed = list(_exposed([mount], private))
    for path in exposed:
        # Saving a file replaces it, which would take a cover over just that file away.
        folder = path if path.is_dir() else path.parent
        if path == mounted and not path.is_dir():
            yield path, ["--ro-bind", os.devnull, str(path)]
            continue
        if folder == mounted and path != mounted:
            raise NoSandbox(f"{path} lies in a folder that pi is given; put it in one of its own")
        if any(each in path.parents for each in exposed):
            continue
        yield folder, ["--tmpfs", str(folder)]


def _pins(steps: list[Step]) -> list[Step]:
    """Return steps that make a guarded path's parents mount points, which cannot be renamed."""
    guarded = {path for path, options in steps if options[0] != "--bind"}
    writable = {path for path, _ in steps} - guarded
    folders: set[Path] = set()
    for path in filter(Path.exists, guarded):
        around = next((each for each in path.parents if each in guarded | writable), None)
        if around in writable:
            folders.update(each for each in path.parents if around in each.parents)
    return [(each, ["--bind", str(each), str(each)]) for each in sorted(folders)]


def _exposed(mounts: Iterable[Mount], private: list[Path]) -> Iterator[Path]:
    """Yield the paths at which private files would be visible through these mounts."""
    for mounted, _ in mounts:
        real = mounted.resolve()
        for path in (each.resolve() for each in private if each.exists()):
            if path.is_relative_to(real):
                yield mounted / path.relative_to(real)


def _own_wrapper(
    command: list[str],
    workspace: Path,
    mounts: list[Mount],
    copies: Mapping[Path, Path],
    private: list[Path],
) -> Wrapper:
    if not shutil.which(command[0]):
        raise NoSandbox(f"there is no {command[0]} to run")
    if exposed := next(_exposed(mounts, private), None):
        raise NoSandbox(
            f"{exposed} is the gateway's or pi's own, and lies in a folder that pi is given"
        )
    parts = [part.replace("{workspace}", str(workspace)) for part in command]
    if "{mounts}" not in parts:
        return Wrapper(tuple(parts), (), ())
    at = parts.index("{mounts}")
    volumes = [f"--volume={path}:{path}{'' if writable else ':ro'}" for path, writable in mounts]
    volumes += [f"--volume={copy}:{path}:ro" for path, copy in copies.items()]
    return Wrapper(
        (*parts[:at], *volumes), (f"--volume={_HISTORY}:{_HISTORY}",), tuple(parts[at + 1 :])
    )
