import pytest


@pytest.fixture(autouse=True)
def terse(request):
    """An echo would put the notes and every message into the transcript a second time."""
    if "model" in request.fixturenames or "gateway" in request.fixturenames:
        request.getfixturevalue("model").script = lambda request: "ok"
