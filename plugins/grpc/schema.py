"""The message classes of gateway.proto, built from its compiled descriptor."""

from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

SERVICE = "pi_gateway.v1.Gateway"

DESCRIPTOR = Path(__file__).with_name("gateway.binpb")
"""gateway.proto as a FileDescriptorSet. docs/grpc.md has the command that regenerates it.

Unlike generated Python code, it is not tied to a version of the protobuf library.
"""


@cache
def message_classes() -> dict[str, Any]:
    """Return the message classes by name, and add them to the default pool for reflection."""
    (file,) = descriptor_pb2.FileDescriptorSet.FromString(DESCRIPTOR.read_bytes()).file
    added = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    return {
        name: message_factory.GetMessageClass(each)
        for name, each in added.message_types_by_name.items()
    }
