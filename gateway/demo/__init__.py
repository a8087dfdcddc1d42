"""A scripted stand-in for a model, for the demo and for tests."""

from contextlib import ExitStack

from ...core.config.schema import LocalModel


class Demo(ExitStack):
    """Starts the scripted model when it is first needed, and stops it on exit."""

    def __init__(self, *, was_asked_for: bool) -> None:
        super().__init__()
        self.was_asked_for = was_asked_for
        """Whether --demo was given. Without it, the demo is used only if pi has no model."""
        self._model: LocalModel | None = None

    def model(self) -> LocalModel:
        if self._model is None:
            # Imported here, so that a daemon with a real model is spared their HTTP server.
            from .scripted_model import ScriptedModel
            from .system_check import system_check

            server = self.enter_context(ScriptedModel(system_check))
            self._model = LocalModel.model_validate(
                {"baseUrl": server.url, "model": "scripted-demo", "contextWindow": 10**7}
            )
        return self._model
