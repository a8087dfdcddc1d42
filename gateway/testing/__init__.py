"""For testing plugins against the real daemon and real pi, with a scripted model.

Channel authors also want ``conformance`` and ``stand_in``.
"""

from ..demo.scripted_model import ScriptedModel
from ..demo.steps import Call, Fail, ModelRequest, Say
from .harness import Gateway, eventually

__all__ = ["Call", "Fail", "Gateway", "ModelRequest", "Say", "ScriptedModel", "eventually"]
