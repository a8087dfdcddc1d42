import runpy
import subprocess
import sys

import pytest
from support import ROOT

CHECKER = runpy.run_path(str(ROOT / "scripts/drilling/checker.py"))
TURNS = [
    ("plain", "answered", [("closing", "{} done.")]),
    ("tool", "answered", [("closing", "{} done.")]),
    ("send", "interrupted", [("sent", "{} note."), ("notice", "⚠️ Cut short. `/retry`")]),
    ("silent", "silent", []),
]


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
    transcript.append(
        {"role": "assistant", "id": mark, "text": "[NO_REPLY]", "suppressed": "silence"}
    )
    return {
        "name": name,
        "sent": sent,
        "transcript": transcript,
        "shown": chat if telegram else None,
    }


def history(*asked, also=()):
    return {"at": 4, "asked": list(asked), "anywhere": [*asked, *also]}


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
            faults=[
                {"fault": "kill_host", "at": 5, "until": 5, "turns": 2},
                {"fault": "freeze_host_briefly", "at": 5, "until": 7, "turns": 2},
            ],
            toolRuns=["c0m1", "c1m1"],
            crashes=[],
            processesLeft=[],
            secrets=["hunter2"],
            logs={"node0": "started"},
        )


def swap(items, first, second):
    items[first], items[second] = items[second], items[first]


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
        "result differs": lambda r: r.sent[0]["results"][0].update(messages=[]),
    },
    "person told": {
        "no notice": lambda r: r.transcript.pop(6),
        "answer swallowed": lambda r: r.transcript[1].update(suppressed="silence"),
    },
    "delivery": {
        "reply": lambda r: r.chat.pop(0),
        "notice": lambda r: r.chat.pop(),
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
    },
    "tools once": {
        "twice": lambda r: r["toolRuns"].append("c1m1"),
        "never": lambda r: r["toolRuns"].pop(),
        "sent twice": lambda r: r.transcript.insert(5, r.transcript[5]),
    },
    "silence": {
        "reply": lambda r: r.transcript[-1].pop("suppressed"),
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
    },
    "crowded hosts": {"idle": lambda r: r["faults"][0].update(turns=1)},
}


def test_sound_record_passes_even_with_a_duplicate_delivery():
    record = Record()
    assert CHECKER["check"](record) == {}
    record.chat.insert(1, record.chat[0])
    assert CHECKER["check"](record) == {}


@pytest.mark.parametrize(("error", "is_reason"), [(400, True), (500, False)])
def test_only_a_lasting_error_of_the_model_explains_a_failure(error, is_reason):
    record = Record()
    record.sent[0]["results"][0]["outcome"] = "failed"
    record["histories"][0]["error"] = error
    assert ("service" not in CHECKER["check"](record)) == is_reason


@pytest.mark.parametrize(
    ("guarantee", "how"), [(name, how) for name in CHECKER["GUARANTEES"] for how in DOCTORED[name]]
)
def test_broken_guarantee_is_found(guarantee, how):
    record = Record()
    DOCTORED[guarantee][how](record)
    assert guarantee in CHECKER["check"](record)


def test_checker_runs_where_the_gateway_is_not_installed():
    code = "import sys, drilling.figures; assert 'pi_gateway' not in sys.modules"
    subprocess.run([sys.executable, "-S", "-B", "-c", code], cwd=ROOT / "scripts", check=True)
    assert "pi_gateway" not in (ROOT / "scripts/drilling/checker.py").read_text()
