"""Calling plugins' hooks, so that no plugin can break or stall a turn."""

import inspect
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import anyio
import pluggy

from ...core import (
    ConversationError,
    Handler,
    Message,
    PluginSettings,
    Reply,
    Result,
    Turn,
    Wording,
    hookspecs,
)
from ..base.errors import exits_as_errors
from ..base.retry import retry_while_unavailable
from ..store import StoreUnavailable
from .threads import HookThreads, SetAside

log = logging.getLogger(__name__)

T = TypeVar("T")

unavailable = partial(ConversationError, "unavailable")
"""Makes the error with which a command or a handler fails its turn for a stated reason."""

_FAILED = object()
_OWN_PLUGINS = "pi_gateway.plugins."
# What each hook may return besides None. Anything else would be stored or used further on, where
# it would do harm that is hard to trace back to the plugin.
_VALID: dict[str, Callable[[Any], bool]] = {
    "choose_language": lambda result: result in ("en", "zh"),
    "claim_message": callable,
    "format_status": lambda result: isinstance(result, Wording) and isinstance(result.text, str),
    "filter_preview": lambda result: callable(getattr(result, "feed", None)),
    "review_reply": lambda result: isinstance(result, Reply) and _is_storable(result),
}


def _is_storable(reply: Reply) -> bool:
    if not all(isinstance(each, tuple | list) for each in (reply.options, reply.files)):
        return False
    texts = (reply.text, reply.suppressed or "", *reply.options)
    return all(isinstance(each, str) for each in texts) and isinstance(reply.markdown, bool)


async def invoke(function: Callable[..., Awaitable[T] | T], /, *args: Any, **kwargs: Any) -> T:
    """Call a plugin's function. A sync one gets a thread, since it may block."""
    with exits_as_errors():
        if inspect.iscoroutinefunction(function):
            answer: T = await function(*args, **kwargs)
            return answer
        call = partial(function, *args, **kwargs)
        result = await anyio.to_thread.run_sync(call, abandon_on_cancel=True)
        return await result if inspect.isawaitable(result) else result


@dataclass(frozen=True)
class Implementer:
    """A plugin's hook object, with the settings that it was created from."""

    id: str
    hooks: object
    settings: PluginSettings
    threads: defaultdict[str, HookThreads] = field(
        default_factory=lambda: defaultdict(HookThreads), compare=False
    )
    """For each of its sync hooks, commands and tools."""


def check_hooks(implementer: Implementer) -> None:
    """Raise if a plugin has a misspelt hook, an unknown argument or a wrapper."""
    manager = _manager([implementer])
    manager.check_pending()
    for caller in manager.get_hookcallers(implementer.hooks) or ():
        if any(impl.wrapper or impl.hookwrapper for impl in caller.get_hookimpls()):
            raise TypeError(f"{caller.name}: hook wrappers are not supported")


class _Manager(pluggy.PluginManager):
    """Passes over the names that cannot be hooks, since pluggy is slow to inspect one."""

    def parse_hookspec_opts(self, module_or_class: Any, name: str) -> pluggy.HookspecOpts | None:
        is_function = inspect.isfunction(getattr(module_or_class, name))
        return super().parse_hookspec_opts(module_or_class, name) if is_function else None

    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        return None if name.endswith("__") else super().parse_hookimpl_opts(plugin, name)


def _manager(implementers: list[Implementer]) -> pluggy.PluginManager:
    manager = _Manager(hookspecs.PROJECT)
    manager.add_hookspecs(hookspecs)
    # pluggy calls the last registered first, and we want the order of discovery.
    for implementer in reversed(implementers):
        manager.register(implementer.hooks, implementer.id)
    return manager


class Hooks:
    """A fixed set of plugins. A turn keeps the set it started with, whatever is reloaded."""

    def __init__(self, implementers: list[Implementer], seconds: float) -> None:
        self._implementers = implementers
        self._seconds = seconds
        self._threads = {each.id: each.threads for each in implementers}
        self._relay = _manager(implementers).hook
        self._found: dict[str, list[pluggy.HookImpl]] = {}
        self._by_channel: dict[str, Hooks] = {}

    def on(self, channel: str) -> "Hooks":
        """Return only the plugins that cover a channel."""
        if channel not in self._by_channel:
            covering = [each for each in self._implementers if each.settings.covers(channel)]
            is_all = len(covering) == len(self._implementers)
            self._by_channel[channel] = self if is_all else Hooks(covering, self._seconds)
        return self._by_channel[channel]

    def implementations(self, hook: str) -> list[pluggy.HookImpl]:
        if hook not in self._found:
            self._found[hook] = getattr(self._relay, hook).get_hookimpls()[::-1]
        return self._found[hook]

    def set_aside(self) -> list[str]:
        """Return a sentence on each hook that is not called, because it does not return."""
        return [
            f"plugin {id}: {hook} does not return, so it is set aside until it does"
            for id, hooks in self._threads.items()
            for hook, threads in hooks.items()
            if threads.is_set_aside
        ]

    async def collect(self, hook: str, **offered: object) -> list[Any]:
        """Return every plugin's result. One that fails, overruns or returns nonsense has none."""
        results = [await self._call(hook, impl, offered) for impl in self.implementations(hook)]
        return [result for result in results if result is not None and result is not _FAILED]

    async def tell_of_end(self, turn: Turn, result: Result) -> None:
        """Call ``turn_ended``. This runs in a task of its own, so it never raises."""
        try:
            with exits_as_errors():
                hooks = self.on(turn.message.address.channel)
                await hooks.collect("turn_ended", turn=turn, result=result)
        except Exception:
            log.exception("the plugins could not be told that turn %r has ended", result.id)

    async def first(self, hook: str, **offered: object) -> Any:
        """Return the first result that is not None, asking the plugins in order, or else None."""
        for impl in self.implementations(hook):
            result = await self._call(hook, impl, offered)
            if result is not None and result is not _FAILED:
                return result
        return None

    async def claim(self, message: Message, *, only_outside: bool = False) -> Handler | None:
        """Return the handler of the first plugin that answers a message in the agent's place.

        With ``only_outside``, the plugins that come with the gateway are not asked.
        """
        for impl in self.on(message.address.channel).implementations("claim_message"):
            if only_outside and type(impl.plugin).__module__.startswith(_OWN_PLUGINS):
                continue
            handler = await self._call("claim_message", impl, {"message": message})
            if callable(handler):
                return self._threads[impl.plugin_name]["its handler"].bounded(handler, unavailable)
        return None

    async def permit(self, hook: str, **offered: object) -> bool:
        """Return whether nobody objects. Access is at stake, so a failure is an objection.

        Raises StoreUnavailable, which is no verdict.
        """
        for impl in self.implementations(hook):
            if await self._try(hook, impl, offered) not in (None, True):
                return False
        return True

    async def revise(self, hook: str, name: str, value: T, **offered: object) -> T:
        """Pass a value from plugin to plugin; each may return another of the same type."""
        for impl in self.implementations(hook):
            result = await self._call(hook, impl, {**offered, name: value})
            if result is not None and result is not _FAILED:
                value = result
        return value

    async def _call(self, hook: str, impl: pluggy.HookImpl, offered: Mapping[str, object]) -> Any:
        # Wait for the store: skipping the hook could hand the agent a message meant for a plugin.
        return await retry_while_unavailable(self._try, hook, impl, offered)

    async def _try(self, hook: str, impl: pluggy.HookImpl, offered: Mapping[str, object]) -> object:
        wanted = {
            name: offered[name] for name in impl.argnames + impl.kwargnames if name in offered
        }
        call: Callable[..., Any] = impl.function
        if not inspect.iscoroutinefunction(call):
            call = partial(self._threads[impl.plugin_name][hook].run, call)
        try:
            with anyio.move_on_after(self._seconds):
                result = await invoke(call, **wanted)
                if result is not None and hook in _VALID and not _VALID[hook](result):
                    raise TypeError(f"{hook} may not return {result!r:.100}")
                return result
            log.error("plugin %s: %s took over %g s", impl.plugin_name, hook, self._seconds)
        except StoreUnavailable:
            raise
        except SetAside:
            log.error("plugin %s: %s is set aside, as it does not return", impl.plugin_name, hook)
        except Exception:
            log.exception("plugin %s: %s failed", impl.plugin_name, hook)
        return _FAILED
