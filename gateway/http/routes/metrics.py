"""The route for Prometheus. Turns are counted as they end; all else is read at the scrape."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import anyio
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from ....core import Route
from ...config.snapshot import ConfigSnapshot
from ...usage.metrics import TurnMetrics
from .status import StatusSources

_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class MetricsRoutes:
    """Serving /metrics. prometheus-client is imported at the first scrape, in a thread."""

    def __init__(
        self, config: Callable[[], ConfigSnapshot], turns: TurnMetrics, sources: StatusSources
    ) -> None:
        self._config = config
        self._turns = turns
        self._sources = sources
        self.routes = [Route(path="/metrics", handle=self.metrics, response=str)]

    async def metrics(self, request: Request) -> Response:
        """Return the daemon's metrics in Prometheus's text format."""
        config, sources = self._config(), self._sources
        if not config.settings.metrics.enabled:
            raise HTTPException(404, "metrics.enabled is off in the config")
        facts = {
            "queue": await sources.queue(),
            "outbox": await sources.outbox(),
            "pool": sources.pool(),
            "channels": sources.channels(config.redact),
            "turns": deepcopy(self._turns),  # Turns go on ending while the thread reads.
        }
        return Response(await anyio.to_thread.run_sync(_render, facts), media_type=_CONTENT_TYPE)


def _render(facts: dict[str, Any]) -> bytes:
    from ..prometheus import Scrape

    return Scrape(**facts).render()
