import subprocess
import sys
from importlib import import_module

import pytest
from support import ROOT

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT / "scripts")
    checker = import_module("drilling.checker")

TURNS = [
    ("plain", "answered", [("closing", "{} done.")]),
    ("tool", "answered", [("closing", "{} done.")]),
    ("send", "interrupted", [("sent", "{} note."), ("notice", "⚠️ Cut short. `/retry`")]),
    ("silent", "silent", []),
    ("last", "answered", [("closing", "{} done.")]),
]
REFUSED = "That failed: the model's provider refused the content. That message is left out."
RESULT_REFUSED = "That failed: the provider refused it. What the agent was last given is left out."
DOWN = "That failed: the model's provider is not available"
HUNG = "That failed: the model did not respond"
FULL = "That failed: the gateway's disk is full"
LOOPED = "Stopped, because the agent kept repeating itself."
WAITING = "The model's provider is not answering."
LEFT_OUT = "From here on, the agent does not see the last exchange, because it is refused."
LOST = "Part of this conversation's history was lost."


def shown(text, *earlier, deleted=False):
    return {"text": text, "earlier": list(earlier), "deleted": deleted}


def conversation(name, *, telegram):
    sent, transcript = [], []
    for number, (kind, outcome, replies) in enumerate(TURNS):
        mark = f"{name}m{number}"
        result = {"outcome": outcome, "messages": [text.format(mark) for _, text in replies]}
        sent.append({"mark": mark, "kind": kind, "accepted": True, "results": [result]})
        transcript.append({"role": "user", "id": mark, "text": f"{mark} {kind}", "time": 0})
        transcript += [
            {"role": "assistant", "id": mark, "kind": kind, "text": text.format(mark), "time": 9}
            for kind, text in replies
        ]
    chat = [shown(each["text"].replace("`", "")) for each in transcript if each["role"] != "user"]
    silence = {"role": "assistant", "id": f"{name}m3", "text": "[NO_REPLY]", "time": 9}
    transcript.insert(-2, silence | {"suppressed": "silence"})
    return {
        "name": name,
        "sent": sent,
        "transcript": transcript,
        "shown": chat if telegram else None,
    }


def history(*marks, also=(), **facts):
    held = {"asked": list(marks), "replied": list(marks[:-1]), "anywhere": [*marks, *also]}
    return {"at": 4, "results": 0, "refused": [], "error": None} | held | facts


class Record(dict):
    def __init__(self):
        telegram = conversation("c1", telegram=True)
        self.sent, self.transcript, self.chat = map(telegram.get, ("sent", "transcript", "shown"))
        super().__init__(
            conversations=[conversation("c0", telegram=False), telegram],
            histories=[
                history("c1m0"),
                history("c1m0", "c1m1", "c1m3"),
                *(history(f"{name}m0", f"{name}m1", f"{name}m2") for name in ("c0", "c1")),
            ],
            nodes=1,
            crowd=2,
            planned=["kill_host", "freeze_host_briefly"],
            faults=[
                {"fault": "kill_host", "at": 5, "until": 5, "met": 2},
                {"fault": "freeze_host_briefly", "at": 5, "until": 7, "met": 2},
            ],
            toolRuns=["c0m1", "c1m1"],
            crashes=[],
            processesLeft=[],
            secrets=["hunter2"],
            logs={"node0": "started"},
        )

    def turn(self, outcome, *notices, kind="plain", errors=(None,), name="c1", without=(), **facts):
        """Add a turn, with a request for each error. Only the last request is ``without`` marks."""
        found = self["conversations"][int(name[1])]
        sent, now = found["sent"], 10 * len(found["sent"])
        mark = f"{name}m{len(sent)}"
        replies = [("notice", text) for text in notices]
        replies += [("closing", f"{mark} done.")] if outcome == "answered" else []
        known = [m["mark"] for m in sent if m["results"][0]["outcome"] in ("answered", "silent")]
        for left, error in zip(range(len(errors), 0, -1), errors, strict=True):
            asked = [each for each in known if left > 1 or each not in without]
            self["histories"].append(history(*asked, mark, at=now, error=error, **facts))
        result = {"outcome": outcome, "messages": [text for _, text in replies]}
        sent.append({"mark": mark, "kind": kind, "accepted": True, "results": [result]})
        entry = {"role": "user", "id": mark, "text": f"{mark} {kind}", "time": now}
        found["transcript"].append(entry)
        for reply_kind, text in replies:
            reply = {"role": "assistant", "kind": reply_kind, "text": text, "time": now + 5}
            found["transcript"].append(entry | reply)
            if found["shown"]:
                found["shown"].append(shown(text))
        return self

    def last(self, *notices, **facts):
        return self.turn("answered", *notices, kind="last", **facts)

    def fault(self, name, at, **facts):
        self["faults"].append({"fault": name, "at": at, "until": at + 1, "met": 1} | facts)
        return self

    def damage(self, *marks, at=45, conversation="c1"):
        return self.fault("tear_history", at, conversation=conversation, marks=list(marks))

    def refusal(self, culprit, notice=REFUSED):
        return self.turn("failed", notice, errors=["refused"], refused=[culprit])


def refusal_after_a_failure(record, name="c0", notices=(DOWN,)):
    record.turn("failed", DOWN, errors=[503] * 4, name=name, results=1)
    return record.turn("failed", *notices, errors=["refused"], refused=[f"{name}m6"], name=name)


def swap(items, first, second):
    items[first], items[second] = items[second], items[first]


# The turns that are added begin with c1m5 or c0m5, at the time 50. c0 is over HTTP.
EXCUSED = {
    "refused message": lambda r: r.refusal("c1m5").last(),
    "two refused messages": lambda r: r.refusal("c1m5").refusal("c1m6").last(),
    "refused history": lambda r: r.refusal("c1m4").last(
        LEFT_OUT, errors=["refused", None], without=["c1m4"]
    ),
    "outage over HTTP": lambda r: r.turn("failed", DOWN, errors=[503] * 4, name="c0").last(
        name="c0"
    ),
    "outage after a tool": lambda r: r.turn("failed", DOWN, errors=[503] * 4, results=1).last(),
    "outage at the check of a history": lambda r: refusal_after_a_failure(
        r.fault("take_provider_down", 61)
    ).last(name="c0"),
    "the same in a chat": lambda r: refusal_after_a_failure(
        r.fault("take_provider_down", 61), "c1", (WAITING, REFUSED)
    ).last(),
    "outage on a full disk": lambda r: (
        r.fault("fill_disk", 50).turn("failed", DOWN, errors=[503], name="c0").last(name="c0")
    ),
    "wait on a full disk": lambda r: r.fault("fill_disk", 50).last(WAITING, errors=[503, None]),
    "outage waited out": lambda r: r.last(WAITING, errors=[503, 500, "cut", 429, None]),
    "hang over HTTP": lambda r: r.turn("failed", HUNG, errors=["hang"], name="c0").last(name="c0"),
    "hang of every try": lambda r: r.turn("failed", WAITING, HUNG, errors=["hang"] * 3).last(),
    "hang ended by a crash": lambda r: r.fault("kill_host", 52).last(errors=["hang", None]),
    "loop": lambda r: r.turn("stopped", LOOPED, kind="loop", results=21).last(),
    "full disk": lambda r: r.fault("fill_disk", 52).turn("failed", FULL).last(LOST),
    "damage": lambda r: r.damage("c1m1").last(LOST, without=["c1m1"]),
    "fault that was repeated": lambda r: r.fault("kill_host", 1, met=0),
}
DOCTORED = {
    "one outcome": {
        "none": lambda r: r.sent[0]["results"].clear(),
        "two": lambda r: r.sent[0]["results"].append({"outcome": "failed", "messages": []}),
        "message lost": lambda r: r.transcript.pop(0),
        "stored twice": lambda r: r.transcript.insert(0, r.transcript[0] | {"id": "again"}),
        "answered twice": lambda r: (
            r.transcript.insert(1, r.transcript[1]),
            r.sent[0]["results"][0]["messages"].append("c1m0 done."),
        ),
        "answered and failed": lambda r: r.last(FULL),
        "result differs": lambda r: r.sent[0]["results"][0].update(messages=[]),
    },
    "person told": {
        "no notice": lambda r: r.transcript.pop(6),
        "answer swallowed": lambda r: r.transcript[1].update(suppressed="silence"),
        "only a notice of waiting": lambda r: r.turn("failed", WAITING),
        "no word of a hang": lambda r: r.last(errors=["hang", None]),
        "no word of an outage": lambda r: r.last(errors=[503] * 4 + [None]),
    },
    "true notices": {
        "waiting for a sound provider": lambda r: r.last(WAITING, errors=[500, None]),
        "waiting twice": lambda r: r.last(WAITING, WAITING, errors=["hang", None]),
        "waiting over HTTP": lambda r: r.last(WAITING, errors=["hang", None], name="c0"),
        "left out with no refusal": lambda r: r.last(LEFT_OUT, errors=[503] * 4 + [None]),
        "lost with no damage": lambda r: r.last(LOST),
        "lost before the damage": lambda r: r.damage(at=60).last(LOST),
        "lost by another": lambda r: r.damage(conversation="c0").last(LOST),
    },
    "delivery": {
        "reply": lambda r: r.chat.pop(0),
        "notice": lambda r: r.chat.pop(-2),
        "deleted": lambda r: r.chat[0].update(deleted=True),
    },
    "order": {
        "messages": lambda r: swap(r.transcript, 0, 2),
        "replies": lambda r: swap(r.transcript, 1, 3),
        "chat": lambda r: swap(r.chat, 0, 1),
        "history": lambda r: r["histories"].append(history("c1m1", "c1m0")),
        "tools": lambda r: r["toolRuns"].append("c1m0"),
    },
    "separation": {
        "reply": lambda r: r.chat.append(shown("c0m0 done.")),
        "preview": lambda r: r.chat[0]["earlier"].append("c0m0"),
        "history": lambda r: r["histories"].append(history("c1m0", also=["c0m0"])),
    },
    "memory": {
        "forgotten": lambda r: r["histories"].append(history("c1m1")),
        "twice": lambda r: r["histories"].append(history("c1m0", "c1m0")),
        "answer": lambda r: r.last(replied=[]),
        "damage not told": lambda r: r.damage("c1m1").last(without=["c1m1"]),
        "more than was damaged": lambda r: r.damage("c1m1").last(LOST, without=["c1m0"]),
        "damage to a copy": lambda r: r.damage("c1m1").last(LOST, without=["c1m1"]).update(nodes=3),
        "full disk": lambda r: r.fault("fill_disk", 45).last(LOST, without=["c1m4"]),
        "omission not told": lambda r: r.last(errors=["refused", None], without=["c1m4"]),
        "omission with no refusal": lambda r: r.last(LEFT_OUT, without=["c1m4"]),
        "more than was told": lambda r: r.last(
            LEFT_OUT, errors=["refused", None], without=["c1m1", "c1m4"]
        ),
        "trial not taken back": lambda r: r.turn(
            "failed", REFUSED, errors=["refused"] * 2, without=["c1m4"]
        ).last(without=["c1m4"]),
    },
    "recovery": {
        "last message failed": lambda r: r.sent[-1]["results"][0].update(outcome="failed"),
        "no last message": lambda r: r.turn("answered"),
        "refused message kept": lambda r: r.refusal("c1m5").last(asked=["c1m5", "c1m6"]),
        "refused result kept": lambda r: r.refusal("c1m5", RESULT_REFUSED).last(refused=["c1m5"]),
        "hung message kept": lambda r: r.turn("failed", HUNG, errors=["hang"] * 3).last(
            asked=["c1m5", "c1m6"]
        ),
    },
    "loops end": {
        "tool": lambda r: r.turn("stopped", LOOPED, kind="loop", results=41),
        "messages": lambda r: r.turn("stopped", LOOPED, kind="flood", results=11),
    },
    "tools once": {
        "twice": lambda r: r["toolRuns"].append("c1m1"),
        "never": lambda r: r["toolRuns"].pop(),
        "sent twice": lambda r: r.transcript.insert(5, r.transcript[5]),
    },
    "silence": {
        "reply": lambda r: r.transcript[-3].pop("suppressed"),
        "edited away": lambda r: r.chat[0]["earlier"].append("c1m0 done.\n["),
        "deleted": lambda r: r.chat.append(shown("[NO", deleted=True)),
    },
    "secrecy": {
        "log": lambda r: r["logs"].update(node0="GET /bothunter2/getMe"),
        "chat": lambda r: r.chat.append(shown("hunter2")),
    },
    "no process left": {"pi": lambda r: r["processesLeft"].append("7 pi")},
    "service": {
        "crash": lambda r: r["crashes"].append("node0 exited"),
        "refused": lambda r: r.sent[0].update(accepted=False),
        "failed for no reason": lambda r: r.sent[0]["results"][0].update(outcome="failed"),
        "interrupted with no tool": lambda r: r.sent[0]["results"][0].update(outcome="interrupted"),
        "crash before the turn": lambda r: r["faults"][0].update(at=1, until=2),
        "crash after the turn": lambda r: r["faults"][0].update(at=10, until=10),
        "fault that ends no turn": lambda r: r["faults"][0].update(fault="edit_prompt"),
        "refusal of nothing": lambda r: r.turn("failed", REFUSED),
        "second message lost to a refusal": lambda r: r.refusal("c1m4").refusal("c1m4"),
        "refusal called an outage": lambda r: r.refusal("c1m5", DOWN),
        "outage that was over before the check": lambda r: refusal_after_a_failure(
            r.fault("take_provider_down", 51)
        ),
        "one error after the disk was full": lambda r: r.fault("fill_disk", 45).turn(
            "failed", DOWN, errors=[503], name="c0"
        ),
        "passing error": lambda r: r.turn("failed", DOWN, errors=[500], name="c0"),
        "chat did not wait out an outage": lambda r: r.turn("failed", DOWN, errors=[503] * 4),
        "chat did not wait out a hang": lambda r: r.turn("failed", HUNG, errors=["hang"]),
        "sleep called a hang": lambda r: r.fault("suspend_node", 51).turn(
            "failed", HUNG, name="c0"
        ),
        "disk that had room again": lambda r: r.fault("fill_disk", 45).turn("failed", FULL),
        "full disk blamed on the model": lambda r: r.fault("fill_disk", 52).turn("failed", DOWN),
        "stopped with no loop": lambda r: r.turn("stopped", LOOPED, kind="tool", results=1),
        "stopped too soon": lambda r: r.turn("stopped", LOOPED, kind="loop", results=3),
    },
    "faults hit": {
        "idle host": lambda r: r["faults"][0].update(met=1),
        "missed": lambda r: r.fault("fill_disk", 1, met=0)["planned"].append("fill_disk"),
        "never tried": lambda r: r["planned"].append("kill_host"),
    },
}


def test_sound_record_passes_even_with_a_duplicate_delivery():
    record = Record()
    assert checker.check(record) == {}
    record.chat.insert(1, record.chat[0])
    assert checker.check(record) == {}


def test_ending_is_judged_by_the_requests_that_came_before_it():
    record = Record().turn("failed", DOWN, errors=[503] * 4 + [None], name="c0")
    assert "service" in checker.check(record)
    record["histories"][-1]["at"] += 60
    assert "service" not in checker.check(record)
    record["histories"][-2]["at"] += 60
    assert "service" in checker.check(record)


@pytest.mark.parametrize("how", EXCUSED)
def test_trouble_with_a_cause_in_the_record_passes(how):
    assert checker.check(EXCUSED[how](Record())) == {}


@pytest.mark.parametrize(
    ("guarantee", "how"), [(name, how) for name in checker.GUARANTEES for how in DOCTORED[name]]
)
def test_broken_guarantee_is_found(guarantee, how):
    record = Record()
    DOCTORED[guarantee][how](record)
    assert guarantee in checker.check(record)


def test_checker_runs_where_the_gateway_is_not_installed():
    code = "import sys, drilling.checker, drilling.figures; assert 'pi_gateway' not in sys.modules"
    subprocess.run([sys.executable, "-S", "-B", "-c", code], cwd=ROOT / "scripts", check=True)
    for name in ("checker", "causes", "record"):
        assert "pi_gateway" not in (ROOT / f"scripts/drilling/{name}.py").read_text()
