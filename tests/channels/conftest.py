import pytest

from pi_gateway.gateway.testing.conformance import ChannelConformance

# Starting pi is most of what a conformance test costs, and the suite has ten minutes.
REAL_ON_EVERY_CHANNEL = ("concise_flow", "_kill", "edit_replaces", "approve_a_tool")
CHANNELS = ("TestTelegram", "TestDiscord", "TestSlack", "TestFeishu")
CONFORMANCE = [name for name in dir(ChannelConformance) if name.startswith("test_")]


def pytest_itemcollected(item):
    # Each of the other conformance tests gets real pi on one channel, and the channels take turns.
    if not (item.cls and issubclass(item.cls, ChannelConformance) and item.name in CONFORMANCE):
        return
    has_its_turn = item.cls.__name__ == CHANNELS[CONFORMANCE.index(item.name) % len(CHANNELS)]
    if not (has_its_turn or any(word in item.name for word in REAL_ON_EVERY_CHANNEL)):
        item.add_marker(pytest.mark.fast)
