"""pytest fixtures. Enable them with ``-p pi_gateway.gateway.testing.fixtures``."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from ..demo.scripted_model import ScriptedModel
from ..pi.install import find_pi
from .harness import Gateway

pytest.register_assert_rewrite(f"{__package__}.conformance", f"{__package__}._optional_conformance")


@pytest.fixture(scope="session")
def pi_command() -> tuple[str, ...]:
    """Real pi, installed into the user's cache if there is none."""
    return find_pi()


@pytest.fixture
def model() -> Iterator[ScriptedModel]:
    """The scripted model. Unless told otherwise, it echoes."""
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def gateway(tmp_path: Path, model: ScriptedModel, pi_command: tuple[str, ...]) -> Iterator[Gateway]:
    """A daemon that is ready for ``start``. Its log is shown when the test fails."""
    harness = Gateway(tmp_path, model)
    yield harness
    harness.close()
    print(harness.log)
