import gc
import os
import threading
from contextlib import ExitStack, closing

import pytest
from forking import FastGateway, ForkedGateway
from hypothesis import settings

from pi_gateway.gateway.testing import Gateway

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
# A worker holds every library and every test, which is a lot to scan as often as Python would.
gc.set_threshold(50_000)


def pytest_itemcollected(item):
    if "feishu" in item.nodeid.lower():  # Its SDK takes seconds to import in each worker.
        item.add_marker(pytest.mark.xdist_group("feishu"))


def pytest_collection_modifyitems(items):
    """Start the longest tests first, so that no worker is left alone with one at the end."""
    first = ("test_drill.py", "test_corpus.py", "test_cli.py", "test_cluster.py")

    def order(item):
        # Those that share a daemon have to stay together, or it would be started twice.
        is_slow = "gateway" in item.fixturenames or "upgraded" in item.fixturenames
        return item.path.name not in first, not is_slow

    items.sort(key=order)
    gc.freeze()


def pytest_sessionfinish():
    gc.freeze()  # Or pytest scans the whole heap several times more, which takes seconds.


@pytest.fixture
def gateway(request, tmp_path, model):
    """A daemon that is ready for ``start``: in process and on the fake pi if marked ``fast``."""
    if request.node.get_closest_marker("fast"):
        harness = FastGateway(tmp_path, model)
    else:
        request.getfixturevalue("pi_command")
        is_cold = request.node.get_closest_marker("cold_start")
        harness = (Gateway if is_cold else ForkedGateway)(tmp_path, model)
    try:
        with closing(harness):
            yield harness
    finally:
        print(harness.log)


@pytest.fixture
def telegram():
    from platforms.telegram import Telegram

    with Telegram() as platform:
        yield platform


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def release():
    """Holds a scripted reply open until the test sets it."""
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory):
    from postgres import Postgres, programs

    if not programs() and "CI" not in os.environ:
        pytest.skip("PostgreSQL's server programs are not installed")
    with Postgres(tmp_path_factory.mktemp("postgres"), syncs=False) as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """An empty database."""
    postgres_server.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return postgres_server


@pytest.fixture
def node(tmp_path, model, postgres, pi_command):
    """Starts another daemon."""
    made = []

    def start(keys=None):
        made.append(
            daemon := stack.enter_context(closing(ForkedGateway(tmp_path / str(len(made)), model)))
        )
        daemon.configure(
            {"store": {"url": postgres.url}, "agent": {"workspace": str(tmp_path / "shared")}}
        )
        daemon.environment["PGPASSWORD"] = "not-for-the-agent"
        return daemon.start(keys)

    with ExitStack() as stack:
        yield start
    for daemon in made:
        print(daemon.log)
        assert "a-database-password" not in daemon.log
