"""What can go wrong with the agent. Only this module reads pi's English."""

from ...core.provider_errors import ProviderError

_PROVIDERS_FAULT = ("No API key", "No model selected", "Authentication failed")


class AgentError(Exception):
    """The agent could not do what it was asked. The text is pi's or the provider's own."""


class AgentLost(AgentError):
    """pi died, never started or stopped answering. The session can only be closed."""


class AgentCrashed(AgentLost):
    """The process that held the session has died, or was ended because it had frozen."""


class NotShareable(AgentCrashed):
    """The session turned out to need a process of its own. Opening it again gives it one."""


class ExtensionChanged(AgentCrashed):
    """The session has an older version of an extension. Opening it again loads the new one."""


class StartFailed(AgentLost):
    """pi never became ready. If it was ``by_chance``, as when it is killed, another pi may."""

    def __init__(self, detail: str, *, by_chance: bool) -> None:
        super().__init__(detail)
        self.by_chance = by_chance


class HostReplaced(AgentLost):
    """The gateway itself retired a host, as after a reload, before it could take the session."""


class AgentSilent(AgentLost):
    """Nothing was heard from pi for too long."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"nothing happened for {seconds:g} s")
        self.seconds = seconds


class AgentRefused(AgentError):
    """pi turned a request down, and is otherwise fine."""


class AgentBusy(AgentRefused):
    """pi is in a run that we did not ask for, which one of the user's extensions has started."""


class HistoryUnreadable(AgentRefused):
    """pi would not load the session's history."""


class NothingToCompact(AgentRefused):
    """The history is too short to summarise, or has just been summarised."""


class ModelFailed(AgentRefused):
    """The model's provider gave no answer, even after pi's own retries."""

    def __init__(self, error: ProviderError) -> None:
        super().__init__(error.text)
        self.error = error


class CallFailed(AgentError):
    """One try at a plain completion failed. If it is ``lasting``, another try cannot help."""

    def __init__(self, detail: str, *, lasting: bool = False) -> None:
        super().__init__(detail)
        self.lasting = lasting


def refusal(text: str) -> AgentRefused:
    """Return the typed form of the error in pi's response to a command."""
    if text.startswith(_PROVIDERS_FAULT):
        return ModelFailed(ProviderError.read(text))
    if cause := text.partition("ummarization failed: ")[2]:
        return ModelFailed(ProviderError.read(cause))
    if text.startswith(("Nothing to compact", "Already compacted")):
        return NothingToCompact(text)
    return AgentBusy(text) if "already processing" in text else AgentRefused(text)
