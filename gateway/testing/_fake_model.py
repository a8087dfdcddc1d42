"""Calls to a ``ScriptedModel`` without HTTP, and what the fake pi reads from its launch spec."""

import json
import uuid
from dataclasses import dataclass
from pathlib import Path

import anyio

from ...core import Usage, wire
from ...core.messages import well_formed
from ..demo.scripted_model import Fail, ModelRequest, Say, ScriptedModel
from ..pi.errors import AgentLost
from ..pi.launch import LaunchSpec
from ..pi.sandbox import settings_folder

POLL_SECONDS = 0.005

_SETTINGS = "const settings = "
_USUAL_TOOLS = ["read", "bash", "edit", "write"]
_PASSING_STATUSES = (429, 500, 502, 503, 504)


@dataclass(frozen=True)
class Setup:
    """What pi would make of a launch spec and of the user's ``models.json``."""

    models: dict[str, wire.Json]
    """pi's records, by ``provider/id``."""
    default_model: str
    default_thinking: str
    system: str
    tools: list[str]
    gateway_tools: list[str]

    @classmethod
    def of(cls, launch: LaunchSpec) -> "Setup":
        """Raises AgentLost where pi would not start."""

        def values(flag: str) -> list[str]:
            pairs = zip(launch.command, launch.command[1:], strict=False)
            return [value for name, value in pairs if name == flag]

        def names(flag: str) -> list[str]:
            return [name for value in values(flag) for name in value.split(",")]

        def texts(flag: str) -> list[str]:
            return [launch.files[Path(path)] for path in values(flag) if Path(path) in launch.files]

        extensions = {Path(each) for each in values("--extension") if each != "builtin:llama.cpp"}
        if launch.sandbox or not extensions <= launch.files.keys():
            raise AgentLost("sandboxes and the user's extensions need real pi")
        settings = json.loads(texts("--extension")[0].partition(";\n")[0].removeprefix(_SETTINGS))
        models = _models(launch, settings["provider"])
        default = next(iter([*values("--model"), *models]), "unknown/unknown")
        if launch.names_model and default not in models:
            raise AgentLost(f'pi exited with code 1: Error: Model "{default}" not found.')
        own = [tool["name"] for tool in settings["tools"]]
        allowed = names("--tools") or [*_USUAL_TOOLS, *own]
        reasons = models.get(default, {}).get("reasoning")
        base = texts("--system-prompt") or ["You are an expert coding assistant."]
        return cls(
            models=models,
            default_model=default,
            default_thinking=next(iter(values("--thinking")), "medium") if reasons else "off",
            system="\n\n".join([*base, *texts("--append-system-prompt")]),
            tools=[name for name in allowed if name not in names("--exclude-tools")],
            gateway_tools=own,
        )


def _models(launch: LaunchSpec, local: wire.Json | None) -> dict[str, wire.Json]:
    file = settings_folder(dict(launch.environment)) / "models.json"
    providers = json.loads(file.read_bytes())["providers"] if file.exists() else {}
    if local:
        providers[local["name"]] = local
    return {
        f"{name}/{model['id']}": {
            "name": model["id"],
            "provider": name,
            "baseUrl": provider["baseUrl"],
            **model,
        }
        for name, provider in providers.items()
        for model in provider["models"]
    }


class ModelStream:
    """One request to the scripted model. Call ``next_delta`` until it gives None."""

    def __init__(self, script: ScriptedModel, model: wire.Json, body: wire.Json) -> None:
        self._script = script
        self._model = model
        self._body = {"model": model["id"], **body}
        self._reply: Say | None = None
        self._unsent: list[str] = []
        self._sent = self._commentary = ""
        self._joiner = wire.DeltaJoiner()
        self.name = f"{model['provider']}/{model['id']}"
        self.error = ""
        self.may_retry = False
        self.calls: list[wire.Json] = []
        """The tool calls, each with ``id``, ``name`` and ``arguments``."""

    async def next_delta(self) -> str | None:
        reply = self._reply = self._reply or await self._ask()
        if self._unsent:
            await anyio.sleep(reply.pause)
            self._sent += (piece := self._unsent.pop(0))
            return self._joiner.feed(piece)
        while reply.until and not reply.until.is_set():  # noqa: ASYNC110
            await anyio.sleep(POLL_SECONDS)
        if reply.cut:
            self.error, self.may_retry = "terminated", True
        elif reply.error:
            self._fail(reply.error)
        elif reply.finish == "refusal":
            self.error = "Provider finish_reason: content_filter"
        else:
            self.calls = [
                {"id": uuid.uuid4().hex, "name": call.name, "arguments": dict(call.arguments)}
                for call in reply.calls
            ]
        return None

    async def _ask(self) -> Say:
        request = ModelRequest(self._body)
        # In a thread, since a script may block, as it may behind the model's HTTP server.
        step = await anyio.to_thread.run_sync(self._script._next, request, abandon_on_cancel=True)
        if isinstance(step, Fail):
            self._fail(step)
            return Say()
        if not isinstance(step, Say):
            step = Say(step) if isinstance(step, str) else Say(calls=[step])
        self._unsent = [*filter(None, [step.text] if isinstance(step.text, str) else step.text)]
        if step.commentary:
            self._commentary = step.commentary + ("\n\n" if self._unsent else "")
            self._unsent.insert(0, self._commentary)
        return step

    def _fail(self, step: Fail) -> None:
        self.error = f"{step.status} {step.body or step.message}"
        self.may_retry = step.status in _PASSING_STATUSES

    def message(self, *, aborted: bool = False) -> wire.AssistantMessage:
        """Return the call as it has ended."""
        name = self.name
        text = well_formed(self._sent.removeprefix(self._commentary))
        if aborted or self.error:
            return wire.AssistantMessage(
                text, "aborted" if aborted else "error", self.error, name, Usage()
            )
        read, written = tokens_in(self._body), len(self._sent) // 4
        prices = self._model.get("cost", {})
        cost = (read * prices.get("input", 0) + written * prices.get("output", 0)) / 10**6
        reply = self._reply or Say()
        reason = "toolUse" if self.calls else "length" if reply.finish == "length" else "stop"
        usage = Usage(read + reply.cache_write, written, reply.cache_read, cost)
        return wire.AssistantMessage(text, reason, "", name, usage, self._commentary.rstrip())


def tokens_in(value: object) -> int:
    """Count four bytes as a token, as the scripted model's server does."""
    return len(json.dumps(value)) // 4
