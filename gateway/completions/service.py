"""Plugins' plain model calls: their deadlines, retries, failover, cap on concurrency, and cost."""

import json
import logging
import random
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import anyio
from anyio.abc import TaskGroup

from ...core import Completion, CompletionFailed, Prompt, wire
from ...core.agents import agent_in_key
from ...core.completion import M, read_json
from ...core.messages import Usage
from ...core.provider_errors import ProviderError
from ...core.text.scaffolding import ScaffoldingFilter, without_scaffolding
from ..base.peers import Peers
from ..base.shared_counts import SharedCounts
from ..base.tasks import backoff
from ..config.snapshot import ConfigSnapshot
from ..pi.cooldowns import Cooldowns
from ..pi.errors import CallFailed, ModelFailed
from ..pi.interface import AgentHost, CompletionCall
from ..pi.launch import configured_model
from ..store import Commit, Store, StoreUnavailable
from ..usage.tracker import SPENT, UsageTracker

log = logging.getLogger(__name__)

_ANSWER_SHOWN = 4000
_SHORTEST_HANG = 15


class _Stream:
    """Passes one call's text on to the plugin, and adds up what its tries have cost."""

    def __init__(self, on_text: Callable[[str], None] | None) -> None:
        self.on_text = on_text
        self.has_begun = False
        """Whether the plugin has been given text, which another try could not take back."""
        self.spent = Usage()
        self._scaffolding = ScaffoldingFilter()

    def restart(self) -> None:
        self._scaffolding = ScaffoldingFilter()

    def relay(self, piece: str) -> None:
        if self.on_text and (shown := self._scaffolding.feed(piece)):
            self.has_begun = True
            self.on_text(shown)


class CompletionService:
    """Implements ``core.Completions``. Every try obeys the budget, and is charged to its payer."""

    def __init__(
        self,
        tasks: TaskGroup,
        config: Callable[[], ConfigSnapshot],
        store: Store,
        peers: Peers,
        host: AgentHost,
        usage: UsageTracker,
        cooldowns: Cooldowns,
    ) -> None:
        self._config = config
        self._store = store
        self._host = host
        self._usage = usage
        self._cooldowns = cooldowns
        self._places = anyio.CapacityLimiter(1)
        self._calls = Counter[str]()
        self._all_calls = SharedCounts(tasks, peers, "completions", lambda: self._calls)

    def describe(self) -> dict[str, object]:
        """Return this daemon's process and calls, and each plugin's calls on all the daemons."""
        return {
            "pid": self._host.completions_pid,
            "running": self._places.borrowed_tokens,
            "plugins": dict(sorted(self._all_calls.total().items())),
        }

    @contextmanager
    def counted_for(self, plugin_id: str) -> Iterator[None]:
        """Count the block as one call of a plugin's, with its waits and its retries."""
        self._calls[plugin_id] += 1
        try:
            yield
        finally:
            self._calls[plugin_id] -= 1

    async def text(
        self, prompt: Prompt, on_text: Callable[[str], None] | None = None
    ) -> Completion:
        with _deadline(prompt):
            return await self._with_failover(prompt, _Stream(on_text))

    async def json(
        self, prompt: Prompt, shape: type[M], check: Callable[[M], object] | None = None
    ) -> tuple[M, Completion]:
        schema = json.dumps(shape.model_json_schema(), ensure_ascii=False, separators=(",", ":"))
        system = f"{prompt.system}\n\nAnswer with one JSON object that fits this schema:\n{schema}"
        text, spent = prompt.text, Usage()
        with _deadline(prompt):
            for _ in range(prompt.retries + 1):
                asked = replace(prompt, system=system, text=text)
                answer = await self._with_failover(asked, _Stream(None))
                spent += answer.usage
                try:
                    found = read_json(answer.text, shape)
                    if check:
                        check(found)
                    return found, replace(answer, usage=spent)
                except ValueError as error:
                    fault = str(error)[:600]
                text = (
                    f"{prompt.text}\n\nYour last answer was:\n{answer.text[:_ANSWER_SHOWN]}\n\n"
                    f"It cannot be used: {fault}\nAnswer again, with the JSON object alone."
                )
        raise CompletionFailed("malformed", f"the model's answer could not be used: {fault}")

    async def _with_failover(self, prompt: Prompt, stream: _Stream) -> Completion:
        """Ask the model, and if the prompt names none, each fallback after one that fails."""
        agent = self._config().default_agent.settings
        usual, failover = configured_model(agent) or self._host.default_model, agent.model_failover
        fallbacks = [] if prompt.model else failover.fallbacks
        models = self._cooldowns.in_order([prompt.model or usual or "", *fallbacks])
        errors: list[CallFailed | ModelFailed] = []
        for model in models:
            asked = replace(prompt, model=model) if model in fallbacks else prompt
            try:
                return await self._with_retries(asked, stream, is_last=model == models[-1])
            except CallFailed as error:
                errors.append(error)
            except ModelFailed as failure:
                log.warning("a completion failed on %s: %s", model, failure)
                errors.append(failure)
                if not failure.error.fails_over:
                    break
                if fallbacks:
                    self._cooldowns.start(model, failover.cooldown_ms)
            if stream.has_begun:
                break
        detail = self._config().redact(str(errors[0]))
        if isinstance(errors[0], ModelFailed):
            detail = errors[0].error.redacted(self._config().redact).describe()
        raise CompletionFailed("unreachable", detail[:600])

    async def _with_retries(self, prompt: Prompt, stream: _Stream, *, is_last: bool) -> Completion:
        """Ask one model, again after a passing fault. Raises CallFailed or ModelFailed."""
        pauses, retries = backoff(0.25, 15), prompt.retries
        while True:
            stream.restart()
            try:
                answer = await self._try(prompt, stream, is_last=is_last)
                stream.spent += answer.usage
                if answer.failed or answer.aborted:
                    raise ModelFailed(ProviderError.read(answer.error))
                text = without_scaffolding(answer.text or answer.commentary)
                return Completion(text, answer.model, stream.spent, answer.is_cut_off)
            except CallFailed as error:
                if error.lasting or stream.has_begun or not retries:
                    raise
            except ModelFailed as failure:
                is_worth_it = failure.error.may_pass and (is_last or failure.error.kind != "hang")
                if not is_worth_it or stream.has_begun or not retries:
                    raise
            retries -= 1
            # Calls that failed together should not all come back together.
            await anyio.sleep(next(pauses) * random.uniform(1, 1.5))

    async def _try(
        self, prompt: Prompt, stream: _Stream, *, is_last: bool
    ) -> wire.AssistantMessage:
        if self._config().demo:
            raise CallFailed("there is no model yet; run `pi-gateway login`", lasting=True)
        self._places.total_tokens = self._config().settings.completions.max_concurrent
        async with self._places:
            if not await self._usage.allows_more():
                raise CallFailed(SPENT("en"), lasting=True)
            settings = self._config().settings
            # A hung provider may not use up all the time that a fallback would need.
            quiet = min(settings.agent.timeout_ms / 1000, max(prompt.seconds / 2, _SHORTEST_HANG))
            call = CompletionCall(
                prompt,
                stream.relay if stream.on_text else None,
                quiet_seconds=None if is_last else quiet,
                on_usage=partial(self._charge, prompt.session_key),
            )
            idle_seconds = settings.completions.idle_timeout_ms / 1000
            return await self._host.complete(self._config().completion_launch, call, idle_seconds)

    async def _charge(self, session_key: str, model: str, usage: Usage) -> None:
        if usage == Usage():
            return
        agents = self._config().settings.agents
        agent = agent_in_key(session_key, agents) or agents.default_id
        try:
            charge = self._usage.charge(session_key, agent, model, usage)
            await self._store.commit(Commit(charges=[charge]))
        except StoreUnavailable as error:
            log.warning("a completion's usage was not recorded: %s", error)


@contextmanager
def _deadline(prompt: Prompt) -> Iterator[None]:
    try:
        with anyio.fail_after(prompt.seconds):
            yield
    except TimeoutError:
        raise CompletionFailed("timeout", f"the model took over {prompt.seconds:g} s") from None
