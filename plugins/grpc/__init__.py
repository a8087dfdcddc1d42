"""The gateway's turns as a gRPC stream."""

from pydantic import Field

from ...core import Bind, Plugin, PluginContext, PluginSettings, hookimpl


class GrpcSettings(PluginSettings):
    """The settings under ``plugins.config.grpc``."""

    port: int = Field(52135, ge=0, le=65535, description="0 picks a free port.")
    bind: Bind = Field("127.0.0.1", description="loopback, lan or an IP address.")


class Grpc:
    """The plugin that runs the gRPC server."""

    def __init__(self, context: PluginContext, settings: GrpcSettings) -> None:
        from .server import GrpcServer

        self._server = GrpcServer(context, settings.bind, settings.port)

    @hookimpl
    async def run_in_background(self) -> None:
        await self._server.serve()


plugin = Plugin(
    id="grpc", settings=GrpcSettings, create=Grpc, needs_config=True, extra="pi-gateway[grpc]"
)
