"""The gRPC server, which offers the Gateway service, health checks and reflection."""

import json
import logging
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any

import anyio
import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from ...core import (
    API,
    MAIN_SESSION,
    Address,
    Asked,
    Delta,
    Event,
    Message,
    PluginContext,
    Refused,
    Reset,
    ResponseMode,
    Result,
    Said,
    Status,
)
from .schema import SERVICE, message_classes

log = logging.getLogger(__name__)

MAX_KEY = 256
MAX_DESCRIPTION = 1_000_000

_MODES: dict[int, ResponseMode | None] = {0: None, 1: "user", 2: "developer"}
_REFUSALS = {
    "denied": grpc.StatusCode.PERMISSION_DENIED,
    "full": grpc.StatusCode.RESOURCE_EXHAUSTED,
    "unavailable": grpc.StatusCode.UNAVAILABLE,
}
# Sharing the port would let a second gateway take half of this one's calls without a word.
_OPTIONS = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", 8 * 2**20)]


class GrpcServer:
    """Serves ``Run`` and ``Cancel`` to callers that have the gateway's token."""

    def __init__(self, context: PluginContext, host: str, port: int) -> None:
        self._context = context
        self._host = f"[{host}]" if ":" in host else host
        self._port = port
        self._types = message_classes()

    async def serve(self) -> None:
        """Serve until cancelled. Raise OSError if the address cannot be bound."""
        server = grpc.aio.server(handlers=[self._handler()], options=_OPTIONS)
        healthy = health.aio.HealthServicer()
        await healthy.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(healthy, server)
        names = (SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME)
        reflection.enable_server_reflection(names, server)
        try:
            port = server.add_insecure_port(f"{self._host}:{self._port}")
        except RuntimeError:
            raise OSError(
                f"gRPC cannot listen on {self._host}:{self._port}; is it taken?"
            ) from None
        await server.start()
        log.info("gRPC is listening on %s:%d", self._host, port)
        try:
            await anyio.sleep_forever()
        finally:
            with anyio.CancelScope(shield=True):
                await server.stop(grace=1)

    def _handler(self) -> Any:
        types = self._types
        methods = {
            "Run": grpc.unary_stream_rpc_method_handler(
                self._run, types["RunRequest"].FromString, types["Event"].SerializeToString
            ),
            "Cancel": grpc.unary_unary_rpc_method_handler(
                self._cancel,
                types["CancelRequest"].FromString,
                types["CancelResponse"].SerializeToString,
            ),
        }
        return grpc.method_handlers_generic_handler(SERVICE, methods)

    async def _check_token(self, call: Any) -> None:
        scheme, _, token = dict(call.invocation_metadata()).get("authorization", "").partition(" ")
        if not self._context.is_token(token if scheme.lower() == "bearer" else ""):
            await call.abort(grpc.StatusCode.UNAUTHENTICATED, "send authorization: Bearer TOKEN")

    async def _run(self, request: Any, call: Any) -> AsyncIterator[Any]:
        await self._check_token(call)
        if fault := _validation_error(request):
            await call.abort(grpc.StatusCode.INVALID_ARGUMENT, fault)
        key = request.session_key or MAIN_SESSION
        message = Message(
            address=Address(API, key),
            text=request.task_description,
            id=request.task_id or uuid.uuid4().hex,
            owner=True,
            session_key=key,
            response_mode=_MODES[request.response_mode],
        )
        event = None
        try:
            async with aclosing(self._context.stream(message)) as events:
                async for event in events:
                    for fields in _event_fields(event):
                        yield self._types["Event"](task_id=message.id, **fields)
        except Refused as refusal:
            await call.abort(_REFUSALS[refusal.cause], str(refusal))
        if not isinstance(event, Result):
            await call.abort(
                grpc.StatusCode.UNAVAILABLE, "stopping; the task runs after the restart"
            )

    async def _cancel(self, request: Any, call: Any) -> Any:
        await self._check_token(call)
        return self._types["CancelResponse"](cancelled=await self._context.stop(request.task_id))


def _validation_error(request: Any) -> str | None:
    if not request.task_description.strip() or len(request.task_description) > MAX_DESCRIPTION:
        return f"task_description must have 1 to {MAX_DESCRIPTION} characters"
    if max(len(request.task_id), len(request.session_key)) > MAX_KEY:
        return f"task_id and session_key may have up to {MAX_KEY} characters"
    return None if request.response_mode in _MODES else "there is no such response_mode"


def _event_fields(event: Event) -> Iterator[dict[str, Any]]:
    """Yield the fields of each protobuf ``Event`` that a gateway event becomes."""
    match event:
        case Status(kind, text, data):
            exact = json.dumps(data, ensure_ascii=False) if data else ""
            yield {"status": {"kind": kind, "text": text, "data_json": exact}}
        case Delta(text):
            yield {"text": {"kind": "KIND_DELTA", "text": text}}
        case Reset():
            yield {"text": {"kind": "KIND_RESET"}}
        case Said(text):
            yield {"text": {"kind": "KIND_MESSAGE", "text": text}}
        case Asked(text, options):
            yield {"question": {"text": text, "options": options}}
        case Result(_, session_key, outcome, said, seconds, error):
            if error:
                yield {"error": {"message": error}}
            ended = {"outcome": outcome, "duration_ms": max(round(seconds * 1000), 0)}
            yield {"result": ended | {"messages": said, "session_key": session_key}}
