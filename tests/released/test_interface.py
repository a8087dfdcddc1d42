"""Nothing that 0.1.0 offered may disappear. interface.py explains the listing."""

from pathlib import Path

from released import interface

from pi_gateway.gateway.http.first_routes import FIRST_ROUTES

RELEASED = (Path(__file__).parent / "0.1.0/interface.txt").read_text().splitlines()


def assert_kept(kinds, today):
    released = interface.facts(each for each in RELEASED if each.split()[0] in kinds)
    assert {each.split()[0] for each in released} == kinds
    lost = sorted(released - interface.facts(today))
    assert not lost, "\n".join(["0.1.0 had these, and today's code does not:", *lost])


def test_released_python_names_members_and_parameters_remain():
    assert_kept({"python"}, interface.python_names())


def test_released_hooks_and_their_arguments_remain():
    assert_kept({"hook"}, interface.hooks())


def test_released_config_keys_remain(gateway):
    assert_kept({"config"}, interface.config_keys(gateway))


def test_released_commands_and_flags_remain():
    assert_kept({"cli"}, interface.command_line())


def test_released_grpc_calls_messages_and_field_numbers_remain():
    assert_kept({"grpc"}, interface.grpc_schema())


def test_routes_that_need_not_give_way_to_a_plugin_are_exactly_the_released_ones():
    routes = [each.split() for each in RELEASED if each.startswith("http ")]
    assert {f"{method} {path}" for _, method, path, *_ in routes} == FIRST_ROUTES


def test_released_chat_commands_routes_and_websocket_methods_remain(gateway):
    gateway.start(interface.EVERYTHING_ON)
    served = [
        *interface.chat_commands(gateway),
        *interface.routes(gateway),
        *interface.socket_methods(gateway),
    ]
    assert_kept({"chat", "http", "websocket"}, served)
