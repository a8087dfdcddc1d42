"""Plugins' plain model calls: their deadlines, retries, cap on concurrency, and cost."""

import json
import logging
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import anyio

from ...core import Completion, CompletionFailed, Prompt, ReasoningFilter, wire, without_reasoning
from ...core.agents import agent_in_key
from ...core.completion import M, read_json
from ...core.messages import Usage
from ..base.tasks import backoff
from ..config.snapshot import ConfigSnapshot
from ..pi.errors import CallFailed, is_lasting
from ..pi.interface import AgentHost
from ..store import Commit, Store, StoreUnavailable
from ..usage.tracker import SPENT, UsageTracker

log = logging.getLogger(__name__)

_ANSWER_SHOWN = 4000


class CompletionService:
    """Implements ``core.Completions``. Every try obeys the budget, and is charged to its payer."""

    def __init__(
        self,
        config: Callable[[], ConfigSnapshot],
        store: Store,
        host: AgentHost,
        usage: UsageTracker,
    ) -> None:
        self._config = config
        self._store = store
        self._host = host
        self._usage = usage
        self._places = anyio.CapacityLimiter(1)

    def describe(self) -> dict[str, object]:
        return {"pid": self._host.completions_pid, "running": self._places.borrowed_tokens}

    async def text(
        self, prompt: Prompt, on_text: Callable[[str], None] | None = None
    ) -> Completion:
        with _deadline(prompt):
            return await self._with_retries(prompt, on_text)

    async def json(
        self, prompt: Prompt, shape: type[M], check: Callable[[M], object] | None = None
    ) -> tuple[M, Completion]:
        schema = json.dumps(shape.model_json_schema(), ensure_ascii=False, separators=(",", ":"))
        system = f"{prompt.system}\n\nAnswer with one JSON object that fits this schema:\n{schema}"
        text, spent = prompt.text, Usage()
        with _deadline(prompt):
            for _ in range(prompt.retries + 1):
                answer = await self._with_retries(replace(prompt, system=system, text=text), None)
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

    async def _with_retries(
        self, prompt: Prompt, on_text: Callable[[str], None] | None
    ) -> Completion:
        pauses, spent, tries, streamed = backoff(0.25, 15), Usage(), 0, False

        def relay(piece: str) -> None:
            nonlocal streamed
            if on_text and (shown := reasoning.feed(piece)):
                streamed = True
                on_text(shown)

        while True:
            reasoning = ReasoningFilter()
            try:
                answer = await self._try(prompt, relay if on_text else None)
                spent += answer.usage
                if answer.failed or answer.aborted:
                    raise CallFailed(answer.error, lasting=is_lasting(answer.error))
                return Completion(without_reasoning(answer.text), answer.model, spent)
            except CallFailed as error:
                if error.lasting or streamed or (tries := tries + 1) > prompt.retries:
                    detail = self._config().redact(str(error))[:600] or "the provider failed"
                    raise CompletionFailed("unreachable", detail) from None
            # Calls that failed together should not all come back together.
            await anyio.sleep(next(pauses) * random.uniform(1, 1.5))

    async def _try(
        self, prompt: Prompt, on_text: Callable[[str], None] | None
    ) -> wire.AssistantMessage:
        if self._config().demo:
            raise CallFailed("there is no model yet; run `pi-gateway login`", lasting=True)
        self._places.total_tokens = self._config().settings.completions.max_concurrent
        async with self._places:
            if not await self._usage.allows_more():
                raise CallFailed(SPENT("en"), lasting=True)
            config = self._config()
            idle_seconds = config.settings.completions.idle_timeout_ms / 1000
            answer = await self._host.complete(
                config.completion_launch, prompt, on_text, idle_seconds
            )
        if answer.usage != Usage():
            agents = self._config().settings.agents
            agent = agent_in_key(prompt.session_key, agents) or agents.default_id
            charge = self._usage.charge(prompt.session_key, agent, answer.model, answer.usage)
            try:
                await self._store.commit(Commit(charges=[charge]))
            except StoreUnavailable as error:
                log.warning("a completion's usage was not recorded: %s", error)
        return answer


@contextmanager
def _deadline(prompt: Prompt) -> Iterator[None]:
    try:
        with anyio.fail_after(prompt.seconds):
            yield
    except TimeoutError:
        raise CompletionFailed("timeout", f"the model took over {prompt.seconds:g} s") from None
