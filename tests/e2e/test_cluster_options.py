"""The ``options`` in PostgreSQL's URL."""

import pytest

from pi_gateway.gateway.base.errors import GatewayError
from pi_gateway.gateway.cluster.connection import connected, session_for
from pi_gateway.gateway.cluster.schema import migrate

OWN_SCHEMA = "?options=-csearch_path%3Down"


@pytest.fixture
def own_schema(postgres):
    postgres.execute("CREATE SCHEMA own")
    yield postgres.url + OWN_SCHEMA
    postgres.execute("DROP SCHEMA own CASCADE")


def test_every_connection_uses_the_schema_in_the_url(own_schema, node, postgres):
    daemon = node({"store": {"url": own_schema}})
    assert daemon.chat("/help")["outcome"] == "answered"
    query = "SELECT DISTINCT schemaname FROM pg_tables WHERE schemaname IN ('own', 'public')"
    assert postgres.execute(query) == [("own",)]
    assert postgres.execute("SELECT count(*) FROM own.procrastinate_workers") == [(1,)]


def test_store_outside_the_search_path_is_not_replaced_by_an_empty_one(own_schema, postgres):
    connected(postgres.url, 0, migrate).raw.close()
    with pytest.raises(GatewayError, match="tables are in the schema public"):
        connected(own_schema, 0, migrate)


def test_options_come_from_the_url_or_the_environment_and_ours_win(monkeypatch):
    monkeypatch.setenv("PGOPTIONS", "-cwork_mem=8MB")
    ours = " -c idle_in_transaction_session_timeout=5s"
    assert session_for("postgresql:///a")["options"] == "-cwork_mem=8MB" + ours
    assert session_for("postgresql:///a" + OWN_SCHEMA)["options"] == "-csearch_path=own" + ours
