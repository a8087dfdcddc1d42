from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_tools import protoc

from pi_gateway.plugins.grpc.schema import DESCRIPTOR

REGENERATE = (
    ".venv/bin/python -m grpc_tools.protoc"
    " -Iplugins/grpc -oplugins/grpc/gateway.binpb gateway.proto"
)


def test_committed_descriptor_matches_the_proto_file(tmp_path):
    compiled = tmp_path / "gateway.binpb"
    assert protoc.main(["protoc", f"-I{DESCRIPTOR.parent}", f"-o{compiled}", "gateway.proto"]) == 0
    committed = FileDescriptorSet.FromString(DESCRIPTOR.read_bytes())
    assert committed == FileDescriptorSet.FromString(compiled.read_bytes()), (
        f"gateway.binpb does not match gateway.proto. In the repository's root, run: {REGENERATE}"
    )
