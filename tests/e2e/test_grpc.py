import importlib
import re
from contextlib import contextmanager

import grpc
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from grpc_tools import protoc
from support import ROOT, asked, bash

from pi_gateway.gateway.testing import Fail, Say, eventually

TOKEN = [("authorization", "Bearer a-token-for-tests")]


@pytest.fixture
def api(tmp_path, monkeypatch):
    """Stubs, generated from the published file as a client's author would."""
    outputs = [f"--python_out={tmp_path}", f"--grpc_python_out={tmp_path}"]
    assert protoc.main(["protoc", f"-I{ROOT}/plugins/grpc", *outputs, "gateway.proto"]) == 0
    monkeypatch.syspath_prepend(tmp_path)
    return importlib.import_module("gateway_pb2"), importlib.import_module("gateway_pb2_grpc")


@contextmanager
def connected(gateway):
    gateway.start({"plugins": {"config": {"grpc": {"port": 0}}}})
    found = eventually(lambda: re.search(r"gRPC is listening on (127\.0\.0\.1:\d+)", gateway.log))
    with grpc.insecure_channel(found[1], [("grpc.enable_http_proxy", 0)]) as channel:
        yield channel


def test_task_streams_statuses_text_and_result_in_the_mode_asked_for(gateway, model, api):
    types, stubs = api
    with connected(gateway) as channel:

        def run(**fields):
            return list(stubs.GatewayStub(channel).Run(types.RunRequest(**fields), metadata=TOKEN))

        model.expect(bash("true"), Say(["Done", ".\n[NO_", "REPLY]"]))
        events = run(task_id="t1", task_description="go", response_mode="RESPONSE_MODE_DEVELOPER")
        exact = [event.status.text for event in events if event.HasField("status")]
        assert exact[0].startswith('[Task Status] task_id="t1" status="started"')
        assert 'status="completed" steps=1' in exact[-1] and "NO_" not in str(events)
        assert (events[-1].result.outcome, events[-1].result.messages) == ("answered", ["Done."])
        assert (
            run(task_id="t1", task_description="go")[-1] == events[-1] and len(model.requests) == 2
        )
        assert gateway.result("t1")["reply"] == "Done."
        model.expect(Fail(401, "bad key"))
        first, *_, error, last = run(task_description="请检查系统")
        assert first.status.text == "正在处理…"
        assert "bad key" in error.error.message and last.result.outcome == "failed"


def test_cancel_token_limits_health_and_reflection(gateway, model, api, release):
    types, stubs = api
    with connected(gateway) as channel:
        stub = stubs.GatewayStub(channel)
        model.expect(Say("thinking", until=release))
        running = stub.Run(types.RunRequest(task_id="t", task_description="go"), metadata=TOKEN)
        asked(model)
        for call, code in (
            (lambda: stub.Cancel(types.CancelRequest(task_id="t")), "UNAUTHENTICATED"),
            (lambda: list(stub.Run(types.RunRequest(task_description="x"))), "UNAUTHENTICATED"),
            (lambda: list(stub.Run(types.RunRequest(), metadata=TOKEN)), "INVALID_ARGUMENT"),
        ):
            with pytest.raises(grpc.RpcError) as refusal:
                call()
            assert refusal.value.code().name == code
        assert stub.Cancel(types.CancelRequest(task_id="t"), metadata=TOKEN).cancelled
        assert list(running)[-1].result.outcome == "stopped"
        assert not stub.Cancel(types.CancelRequest(task_id="t"), metadata=TOKEN).cancelled
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert health.status == health.SERVING
        assert "pi_gateway.v1.Gateway" in ProtoReflectionDescriptorDatabase(channel).get_services()
        reflected = DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
        run = reflected.FindServiceByName("pi_gateway.v1.Gateway").methods_by_name["Run"]
        assert "task_description" in run.input_type.fields_by_name
    assert gateway.stop() == 0 and "Traceback" not in gateway.log
