import json
from datetime import UTC, datetime
from unittest.mock import patch

import cronsim
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pi_gateway.core import Address, Background, Message
from pi_gateway.core.agents import colleagues_for, with_agent
from pi_gateway.core.config.agents import Agents
from pi_gateway.core.config.schema import GatewayConfig
from pi_gateway.plugins.cron.entries import JobError
from pi_gateway.plugins.cron.schedule import Schedule
from pi_gateway.plugins.cron.times import parse_schedule
from pi_gateway.plugins.heartbeat.settings import ActiveHours
from pi_gateway.plugins.heartbeat.token import TokenPreviewFilter, without_token

NEW_YORK = "America/New_York"


def at(text):
    return datetime.fromisoformat(text).timestamp()


def times(kind, expr, start, count, zone=NEW_YORK):
    schedule, found = parse_schedule(kind, expr, zone, at(start)), [at(start)]
    for _ in range(count):
        found.append(schedule.after(found[-1], since=at(start)))
    return [f"{datetime.fromtimestamp(each, UTC):%d %H:%M}" for each in found[1:]]


def test_a_stored_schedule_is_not_worked_out_again_each_time_it_is_read():
    with patch.object(cronsim, "CronSim", wraps=cronsim.CronSim) as worked_out:
        for _ in range(3):
            Schedule.model_validate({"kind": "cron", "expr": "17 4 29 2 *"})
    assert worked_out.call_count == 1


@pytest.mark.parametrize(
    ("kind", "expr", "start", "expected_in_utc"),
    [
        ("cron", "0 9 * * *", "2027-03-13T00:00Z", ["13 14:00", "14 13:00"]),
        ("cron", "30 2 * * *", "2027-03-13T00:00Z", ["13 07:30", "14 07:00", "15 06:30"]),
        ("cron", "30 1 * * *", "2027-11-06T12:00Z", ["07 05:30", "08 06:30"]),
        ("cron", "45 1 * * *", "2027-11-07T06:30Z", ["08 06:45"]),
        ("cron", "0 * * * *", "2027-11-07T04:30Z", ["07 05:00", "07 06:00", "07 07:00"]),
        ("every", "1d", "2027-03-13T14:00Z", ["14 14:00"]),
        ("at", "09:00", "2027-03-13T20:00Z", ["14 13:00"]),
        ("at", "1h30m", "2027-11-07T05:00Z", ["07 06:30"]),
    ],
)
def test_schedules_hold_across_both_clock_changes(kind, expr, start, expected_in_utc):
    assert times(kind, expr, start, len(expected_in_utc)) == expected_in_utc


def test_stored_time_that_the_clocks_skip_is_due_after_the_gap():
    stored = Schedule(kind="at", expr="2027-03-14T02:30", timezone=NEW_YORK)
    assert stored.after(0, since=0) == at("2027-03-14T07:30Z")


@pytest.mark.parametrize(
    ("kind", "expr", "zone", "complaint"),
    [
        ("cron", "61 * * * *", "UTC", "five fields"),
        ("every", "soon", "UTC", "a duration"),
        ("at", "tomorrow", "UTC", "a time such as"),
        ("at", "09:00", "Asia/Shangai", "Asia/Shanghai"),
    ],
)
def test_unreadable_schedule_says_what_is_expected(kind, expr, zone, complaint):
    with pytest.raises((ValueError, JobError), match=complaint):
        parse_schedule(kind, expr, zone, 0)


@pytest.mark.parametrize(
    ("kind", "expr", "gap"),
    [("every", "90s", 90), ("cron", "0,1 9 1 1 *", 60), ("at", "1s", float("inf"))],
)
def test_shortest_gap_finds_a_burst_in_a_rare_schedule(kind, expr, gap):
    assert parse_schedule(kind, expr, "UTC", 0).shortest_gap(0) == gap


def test_active_hours_may_span_midnight():
    night = ActiveHours(start="22:00", end="6:00", timezone="asia/shanghai")
    assert [night.include(at(f"2027-01-01T{hour}:00+08:00")) for hour in ("05", "06", "22")] == [
        True,
        False,
        True,
    ]


@given(st.sampled_from(["{}", "**{}**", "<b>{}</b>", "`{}`.", "```\n{}\n```", "\n{}\n{}"]))
def test_heartbeat_token_alone_is_nothing(frame):
    assert without_token(frame.replace("{}", "HEARTBEAT_OK"), anywhere=False) == ""


@pytest.mark.parametrize("anywhere", [False, True])
@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("HEARTBEAT OK", ""),
        ("**Heartbeat ok.**", ""),
        ("HEARTBEAT-OK", ""),
        ("<b>HEARTBEAT_OK</b>", ""),
        ("HEARTBEAT_OK [NO_REPLY]", ""),
        ("All fine. HEARTBEAT_OK", "All fine."),
        ("No. HEARTBEAT OK", "No."),
        ("一切正常。**HEARTBEAT_OK**\n再见", "一切正常。\n再见"),
        (
            "The db says HEARTBEAT OK, the disk is full",
            "The db says HEARTBEAT OK, the disk is full",
        ),
        ("Hi. Heart rate is 3.5 now", "Hi. Heart rate is 3.5 now"),
    ],
)
def test_heartbeat_token_is_neither_delivered_nor_previewed(text, left, anywhere):
    assert without_token(text, anywhere=anywhere) == left
    assert TokenPreviewFilter().feed(text) == left


def test_heartbeat_token_is_cut_from_an_alert_and_held_in_a_preview():
    assert without_token("Disk is full. HEARTBEAT_OK", anywhere=True) == "Disk is full."
    assert without_token("What is HEARTBEAT_OK for?", anywhere=False) == "What is HEARTBEAT_OK for?"
    assert TokenPreviewFilter().feed("Heart rate\n**HEARTBEAT_OK**\nHEARTBEAT_O") == "Heart rate\n"


MATCHES = {
    "by-channel": {"channel": "discord"},
    "by-guild": {"channel": "discord", "guildId": 9},
    "by-role": {"guildId": 9, "roles": ["mod", "admin"]},
    "by-parent": {"guildId": 9, "parentPeer": {"kind": "channel", "id": 5}},
    "by-peer": {"peer": {"kind": "dm", "id": 7}},
}
AGENTS = Agents.model_validate_json(
    json.dumps(
        {
            "list": [
                {"id": "main"},
                {"id": "root", "ownersOnly": True},
                *({"id": id} for id in MATCHES),
            ],
            "bindings": [{"agentId": id, "match": match} for id, match in MATCHES.items()],
        }
    )
)


@pytest.mark.parametrize(
    ("to", "fields", "agent"),
    [
        ("slack:1", {}, "main"),
        ("discord:1", {}, "by-channel"),
        ("discord:1", {"sender": "7"}, "by-peer"),
        ("discord:5", {"group": True, "within": ("9",), "sender": "7"}, "by-guild"),
        ("discord:5", {"group": True, "within": ("9",), "sender_roles": ("admin",)}, "by-role"),
        (
            "discord:5:thread:6",
            {"group": True, "within": ("9",), "sender_roles": ("mod",)},
            "by-parent",
        ),
        ("api:x", {"session_key": "agent:by-role:x"}, "by-role"),
        ("slack:1", {"text": "/by-role hi"}, "by-role"),
        ("slack:1", {"text": "/root hi"}, "main"),
        ("discord:1", {"text": "/main hi"}, "by-channel"),
        ("discord:1", {"text": "/root hi", "owner": True}, "root"),
    ],
)
def test_highest_score_wins_and_a_prefix_lets_no_guest_out(to, fields, agent):
    assert (
        with_agent(Message(address=Address.parse(to), **{"text": "hi"} | fields), AGENTS, ()).agent
        == agent
    )


@pytest.mark.parametrize(("owner", "agent"), [(False, "guest"), (True, "main")])
def test_prefix_lets_no_guest_out_of_a_default_agent_with_few_tools(owner, agent):
    entries = [{"id": "main"}, {"id": "guest", "tools": {"allow": ["read"]}}]
    agents = Agents.model_validate({"default": "guest", "list": entries})
    message = Message(address=Address.parse("telegram:2"), text="/main hi", owner=owner)
    assert with_agent(message, agents, ()).agent == agent


@pytest.mark.parametrize(
    ("agent", "fields", "allowed"),
    [
        ("few", {"owner": True}, ["main", "root", "bound", "desk"]),
        ("main", {}, ["few", "bound", "desk"]),
        (
            "main",
            {"background": Background(label="", for_owner=True)},
            ["root", "few", "bound", "desk"],
        ),
        ("main", {"role": "guest"}, []),
        ("main", {"delegated_by": ("1",)}, []),
        ("few", {}, []),
        ("bound", {}, []),
        ("desk", {}, ["main"]),
    ],
)
def test_delegation_lets_no_guest_out(agent, fields, allowed):
    entries = [
        {"id": "main"},
        {"id": "root", "ownersOnly": True},
        {"id": "few", "tools": {"allow": ["read"]}, "delegation": {"maxDepth": 2}},
        {"id": "bound"},
        {"id": "desk", "tools": {"allow": []}, "delegation": {"allowAgents": ["main", "root"]}},
    ]
    agents = {"list": entries, "bindings": [{"agentId": "bound", "match": {"channel": "slack"}}]}
    config = GatewayConfig.model_validate({"agents": agents, "delegation": {"allowAgents": ["*"]}})
    message = Message(address=Address.parse("telegram:2"), text="", agent=agent, **fields)
    assert colleagues_for(config, message) == allowed
