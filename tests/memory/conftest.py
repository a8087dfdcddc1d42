import pytest
from platforms.telegram import Telegram


@pytest.fixture
def telegram():
    with Telegram() as platform:
        yield platform
