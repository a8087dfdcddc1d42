"""gateway.proto as Python classes. Compiling it at start leaves no generated code to go stale."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from grpc_tools import protoc

SERVICE = "pi_gateway.v1.Gateway"

_PROTO = Path(__file__).with_name("gateway.proto")


@cache
def message_classes() -> dict[str, Any]:
    """By name. They join the default pool, where reflection looks for them."""
    with TemporaryDirectory() as folder:
        compiled = Path(folder, "descriptors")
        if protoc.main(["protoc", f"-I{_PROTO.parent}", f"-o{compiled}", _PROTO.name]):
            raise RuntimeError(f"{_PROTO.name} does not compile")
        (file,) = descriptor_pb2.FileDescriptorSet.FromString(compiled.read_bytes()).file
    added = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    return {
        name: message_factory.GetMessageClass(each)
        for name, each in added.message_types_by_name.items()
    }
