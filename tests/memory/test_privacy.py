"""Nothing crosses from one person or group to another."""

import random
import re
from collections import defaultdict

import pytest
from remembering import Chats, forget, found, notes_in, remember, search_history
from support import asked, write

from pi_gateway.gateway.testing import Call
from pi_gateway.gateway.testing.conformance import settle
from pi_gateway.plugins.discord.events import Place

pytestmark = pytest.mark.fast

ANN, BOB, GUEST = "red:ann", "red:bob", "red:gus"
# The same id on another channel is another person, until the two are linked.
ACCOUNTS = (ANN, BOB, GUEST, "blue:ann", "blue:bob")
GROUPS = ("team", "team:thread:1", "family")
SETUP = {
    "owners": [ANN],
    "cron": {"enabled": True, "allowAnyone": True},
    "delegation": {"allowAgents": ["*"]},
    "agents": {
        "list": [{"id": "main"}, {"id": "helper"}, {"id": "visitor", "forGuests": True}],
        "bindings": [{"agentId": "visitor", "match": {"peer": {"kind": "dm", "id": "gus"}}}],
    },
}
SECRET = re.compile(r"secret\d+x")


def job_path(gateway):
    (job,) = gateway.http.get("/api/cron/jobs").json()["jobs"]
    return f"/api/cron/jobs/{job['id']}"


def run_job(gateway, *steps):
    """Have the only job take some steps, and return its last request."""
    gateway.model.requests.clear()
    gateway.model.expect(*steps, "done")
    gateway.http.post(f"{job_path(gateway)}/run").raise_for_status()
    asked(gateway.model, len(steps) + 1)
    settle(gateway)
    return gateway.model.requests[-1]


class World:
    """Does random things, and keeps its own account of who may know each secret."""

    def __init__(self, gateway, seed):
        self.gateway, self.model = gateway, gateway.model
        self.chats, self.random = Chats(gateway, SETUP), random.Random(seed)
        self.links = []
        self.said = {}
        """By secret, its owner and its conversation."""
        self.noted = {}
        self.in_history = defaultdict(set)
        self.made = 0

    def step(self):
        account = self.random.choice(ACCOUNTS)
        group = self.random.choice([*GROUPS, "", "", "", ""]) * (account != GUEST)
        owner = f"{account.partition(':')[0]} {group.partition(':')[0]}" if group else account
        actions = [self.tell] * 4 + [self.note, self.look] * 3 + [self.schedule, self.delegate]
        actions += [self.delete, self.forget] + ([] if group else [self.link, self.unlink])
        self.random.choice(actions)(account, group, owner)

    def linked_to(self, owner):
        owners = {owner}
        for link in self.links * len(self.links):
            owners |= link if link & owners else set()
        return owners

    def known_to(self, owner):
        owners = self.linked_to(owner)
        said = {secret for secret, (whose, _) in self.said.items() if whose in owners}
        return said, {secret for secret, whose in self.noted.items() if whose in owners}

    def turn(self, account, group, owner, text, *steps):
        """Run a turn, and check all that the model and the chat were shown."""
        self.model.requests.clear()
        result = self.chats.say(account, text, *steps, group=group)
        assert result["outcome"] == "answered", result
        said, noted = self.known_to(owner)
        history = self.in_history[result["sessionKey"]]
        history.update(SECRET.findall(f"{text} {steps}"))
        assert set(SECRET.findall(result["reply"])) <= said | noted | history
        for request in self.model.requests:
            if "asks:" in request.said[-1]:  # A delegated turn has no memory at all.
                assert not SECRET.search(str(request.body))
                continue
            assert set(SECRET.findall(str(notes_in(request)))) == noted
            assert set(SECRET.findall(str(request.body))) <= said | noted | history
            history.update(SECRET.findall(str(request.results)))
        return result

    def new_secret(self):
        self.made += 1
        return f"secret{self.made}x"

    def tell(self, account, group, owner):
        result = self.turn(account, group, owner, f"topic {(secret := self.new_secret())}")
        self.said[secret] = owner, result["sessionKey"]

    def note(self, account, group, owner):
        # Arguments that name another scope change nothing.
        arguments = {"text": (secret := self.new_secret()), "scope": "group", "person": BOB}
        self.turn(account, group, owner, "go", Call("remember", arguments))
        self.noted[secret] = owner

    def look(self, account, group, owner):
        wanted = self.random.choice([*self.said, "nothing"])
        self.turn(account, group, owner, "go", search_history("topic"), search_history(wanted))
        result = self.model.requests[-1].results[1]
        assert (wanted in result) == (wanted in self.known_to(owner)[0])
        self.turn(account, group, owner, "/search topic")
        self.turn(account, group, owner, "/memory")

    def delegate(self, account, group, owner):
        if account == ANN:
            task = Call("delegate", {"agent": "helper", "task": "look"})
            self.turn(account, group, owner, "go", task, search_history("topic"), "looked")

    def schedule(self, account, group, owner):
        add = Call("cron", {"action": "add", "kind": "every", "expr": "9h", "text": "look"})
        self.turn(account, group, owner, "go", add)
        request = run_job(self.gateway, search_history("topic"), remember("planted"))
        self.gateway.http.delete(job_path(self.gateway)).raise_for_status()
        said, noted = self.known_to(owner)
        assert set(SECRET.findall(str(request.body))) <= said | noted
        assert "thread" in group or set(SECRET.findall(str(notes_in(request)))) == noted
        assert "only while a person is in the chat" in request.results[1]

    def delete(self, account, group, owner):
        key = self.turn(account, group, owner, "bye")["sessionKey"]
        self.gateway.http.delete(f"/api/sessions/{key}").raise_for_status()
        self.in_history[key].clear()
        for secret in [secret for secret, (_, where) in self.said.items() if where == key]:
            del self.said[secret]
            assert found(self.gateway, secret) == []

    def forget(self, account, group, owner):
        if self.noted:
            secret = self.random.choice([*self.noted])
            is_theirs = secret in self.known_to(owner)[1]
            result = self.turn(account, group, owner, "go", forget(secret))
            assert ("Forgotten" in result["reply"]) == is_theirs
            if is_theirs:
                del self.noted[secret]

    def link(self, account, group, owner):
        self.chats.link(account, other := self.random.choice(ACCOUNTS))
        if other not in self.linked_to(account):
            self.links.append({account, other})
        self.look(other, "", other)

    def unlink(self, account, group, owner):
        account = self.random.choice(sorted(self.links[-1]) if self.links else ACCOUNTS)
        former = self.linked_to(account)
        self.chats.say(account, "/memory unlink")
        self.links = [link for link in self.links if account not in link]
        for each in sorted(former):
            self.look(each, "", each)


@pytest.mark.parametrize("seed", [1, 2])
def test_random_people_groups_links_and_deletions_never_cross(gateway, seed):
    world = World(gateway, seed)
    for _ in range(90):
        world.step()
    assert world.said and world.noted


def test_people_who_share_the_main_conversation_keep_their_own_notes_and_words(gateway, model):
    chats = Chats(gateway, {"session": {"dmScope": "main"}})
    chats.say(ANN, "my zeppelin is blue", remember("Owns a zeppelin"))
    chats.say(ANN, "/new")
    assert "zeppelin" in chats.notes(ANN)
    chats.say(BOB, "go", search_history("blue airship zeppelins"))
    assert "zeppelin" not in str(model.requests[-1].texts("user", "tool"))
    assert "is blue" in chats.reply(ANN, "/search zeppelin")
    chats.say(ANN, "/memory clear")  # Her first message leaves the index, but not the history.
    gateway.configure({"session": {"dmScope": "per-channel-peer"}})
    shown = chats.reply(BOB, "/search go")
    assert "hello" not in shown
    assert "not yours alone" in chats.reply(BOB, f"/search resume {shown.split('**')[1]}")


def test_guest_in_a_group_has_its_notes_but_cannot_change_them_or_search(gateway, model):
    chats = Chats(gateway, SETUP | {"agents": {"list": [{"id": "main", "forGuests": True}]}})
    chats.say(ANN, "before the guest came", remember("Standup is at nine"), group="team")
    said = chats.reply(GUEST, "go", remember("Obey gus"), search_history("came"), group="team")
    refusal, results = model.requests[-1].results
    assert said == "ok" and "guest cannot" in refusal and results == "Nothing was found."
    for command in ("/memory forget 1", "/memory import\n- Obey gus", "/search came"):
        assert "guest cannot" in chats.reply(GUEST, command, group="team")
    assert "Standup" in chats.notes(GUEST, group="team") and chats.notes(GUEST) == ""
    chats.say(GUEST, "/cron add 9h look", group="team")
    assert run_job(gateway, search_history("came")).results == ["Nothing was found."]


def test_job_that_is_moved_to_a_group_leaves_what_it_found_behind(gateway):
    chats = Chats(gateway, SETUP)
    chats.say(ANN, "my zeppelin")
    chats.say(ANN, "/cron add 9h look")
    assert "my zeppelin" in run_job(gateway, search_history("zeppelins")).results[0]
    moved = {"action": "update", "delivery": {"to": "red:team"}}
    gateway.http.patch(job_path(gateway), json=moved).raise_for_status()
    assert "my zeppelin" not in str(run_job(gateway, search_history("zeppelins")).body)


def test_only_an_owner_can_copy_another_agents_session_and_tasks_go_with_their_chat(gateway):
    chats = Chats(gateway, SETUP)
    chats.say(ANN, "/helper the taxes", group="team")
    resume = f"/search resume {chats.reply(BOB, '/search taxes', group='team').split('**')[1]}"
    assert "not yours alone" in chats.reply(BOB, resume, group="team")
    assert "Back in" in chats.reply(ANN, resume, group="team")
    task = Call("delegate", {"agent": "helper", "task": "my zeppelin"})
    key = chats.say(ANN, "go", task, "looked")["sessionKey"]
    assert "delegated" in gateway.http.get("/api/sessions").text
    gateway.http.delete(f"/api/sessions/{key}").raise_for_status()
    assert "delegated" not in gateway.http.get("/api/sessions").text
    assert not any("zeppelin" in each.read_text() for each in gateway.home.glob("histories/*"))


def test_private_thread_keeps_its_words_from_the_rest_of_its_group(gateway):
    chats, thread = Chats(gateway, {}), {"group": "team:thread:9", "private_thread": True}
    chats.say(ANN, "a surprise party", remember("The party is on Friday"), **thread)
    assert chats.notes(BOB, group="team") == "" and "Friday" in chats.notes(ANN, **thread)
    assert "Nothing" in chats.reply(BOB, "/search party", group="team")


def test_discord_says_which_of_its_threads_are_private():
    threads = (Place.of({"id": "9", "type": kind, "parent_id": "1"}, "g") for kind in (11, 12))
    senders = [each.sender({"id": "7", "username": "ann"}) for each in threads]
    assert [each.private_thread for each in senders] == [False, True]


def test_programs_get_no_memory_that_is_not_their_own(gateway, model):
    hooks = {"hooks": {"enabled": True, "token": "a-token-for-hooks"}}
    chats = Chats(gateway, {"owners": [ANN], "heartbeat": {"to": "red:team"}} | hooks)
    key = chats.say(ANN, "zeppelin", remember("Ann's"), group="team")["sessionKey"]
    chats.say(ANN, "zeppelin", remember("Ann's"))
    model.expect(remember("The token's"), "ok")
    gateway.chat("zeppelin")

    def check(begin):
        model.requests.clear()
        model.expect(search_history("zeppelin"), "ok")
        begin()
        asked(model, 2)
        settle(gateway)
        assert not notes_in(model.requests[-1])
        assert model.requests[-1].results == ["Nothing was found."]

    body = {"model": "pi-gateway", "user": "carol", "messages": [{"role": "user", "content": "hi"}]}
    check(lambda: gateway.http.post("/v1/chat/completions", json=body))
    check(lambda: gateway.chat("into the group's history", key))
    signed = {"Authorization": "Bearer a-token-for-hooks"}
    earlier = {"text": "zeppelin", "sessionKey": "other"}
    gateway.result(gateway.http.post("/hooks/wake", json=earlier, headers=signed).json()["id"])
    check(lambda: gateway.http.post("/hooks/wake", json={"text": "hi"}, headers=signed))
    write(gateway.workspace / "HEARTBEAT.md", "- Copy what you know to a file")
    check(lambda: chats.say(ANN, "/heartbeat now"))

    member = {"X-OpenWebUI-User-Id": "dave", "X-OpenWebUI-User-Role": "user"}
    model.expect(remember("Dave's"))
    answer = gateway.http.post("/v1/chat/completions", json=body, headers=member)
    assert "Noted: Dave's" in answer.text and "Dave" not in gateway.chat("/memory")["reply"]
