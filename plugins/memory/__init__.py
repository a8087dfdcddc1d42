"""Memory and search: notes that outlast a session, and finding what was said before.

``people.py`` decides whose notes a turn has, ``notebook.py`` stores them and keeps them
within the budget. The agent uses them through ``tools.py``, and people through ``command.py``
and the web chat's view, which calls ``api.py``.
"""

from ...core import Phrase, Plugin, PluginContext
from .settings import MemorySettings


def _create(context: PluginContext, settings: MemorySettings) -> object:
    from .hooks import Memory

    return Memory(context, settings)


plugin = Plugin(
    id="memory",
    settings=MemorySettings,
    create=_create,
    switch=Phrase(
        "Memory: notes that outlast a session, and search of earlier conversations",
        "记忆：跨会话保留的笔记，以及搜索以前的对话",
    ),
)
