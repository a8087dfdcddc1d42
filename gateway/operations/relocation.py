"""Where the paths of the machine that made a backup lie on this one."""

import os
from pathlib import Path

from ...core.config import edit
from ...core.config.document import Document
from ...core.config.jsonc import Source
from ...core.config.problems import KeyPath
from ..base.home import Home
from .manifest import Setup
from .setup_files import normal, path_named

_STRAYS = "pi-gateway-restored"


class Relocation:
    """Paths keep their place in the state folder, beside the config, or in the user's home.

    Anything that was taken from elsewhere goes into the home, unless this machine has that path.
    """

    def __init__(self, setup: Setup, home: Home, config: Path, *, is_named: bool) -> None:
        """``config`` is the file that the gateway would use, and ``is_named`` if the user said."""
        self._setup = setup
        self._user_home = normal(Path.home())
        old_home, old_state, state = Path(setup.user_home), Path(setup.state), normal(home.root)
        self._moves = {old_state: state}
        if old_home.name:  # A container's user may have / for a home.
            self._moves.setdefault(old_home, self._user_home)
        self.config = normal(config)
        """Where the config goes."""
        taken = sorted(map(Path, (*setup.files, *setup.workspaces.values())))
        if setup.config:
            old = Path(setup.config)
            if not is_named and self.of(old).is_file():
                self.config = self.of(old)
            # The agent may not read the state folder, so its skills must not follow a config there.
            would_hide = self.config.is_relative_to(state) and not old.is_relative_to(old_state)
            if not would_hide and not old_home.is_relative_to(old.parent):
                for root in taken:
                    if root.is_relative_to(old.parent) and not root.is_relative_to(old_state):
                        self._moves[root] = self.config.parent / root.relative_to(old.parent)
        for root in taken:
            if not any(map(root.is_relative_to, self._moves)) and not root.exists():
                self._moves[root] = self._user_home.joinpath(_STRAYS, *root.parts[1:])

    def of(self, old: Path) -> Path:
        """Return this machine's path for one of the other's."""
        for folder in (old, *old.parents):
            if folder in self._moves:
                return self._moves[folder] / old.relative_to(folder)
        return old

    def rewritten(self, data: bytes) -> tuple[Source, dict[KeyPath, str]]:
        """Return the config with each path that would miss its file changed, and those changes."""
        source = Source.decode(str(self.config), data)
        document, changes = Document(source, os.environ), {}
        for each in self._setup.references:
            wanted, written = self.of(Path(each.path)), document.get(each.key)
            if isinstance(written, str) and path_named(written, self.config) != wanted:
                changes[each.key] = text = self._as_text(wanted)
                source = edit.with_value(source, each.key, text.replace("${", "$${"))
        return source, changes

    def _as_text(self, path: Path) -> str:
        is_in_home = path.is_relative_to(self._user_home)
        return str("~" / path.relative_to(self._user_home) if is_in_home else path)
