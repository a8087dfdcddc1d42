"""Exits 1 unless each run ends in an honest report or a clear error. It says nothing of quality.

Given the arguments of scripts/score-claims, it runs that instead, with a larger model as the judge.
"""

import json
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pi_gateway.gateway.testing import Gateway, ScriptedModel

from .server import CONTEXT, served, under_grammar
from .weights import gguf_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
JUDGE = "HuggingFaceTB/SmolLM3-3B"
SLOTS = 4
TOPIC = "Our backups, storage and network"
NOTES = {
    "backups.md": "Backups run every night and are kept for 30 days on the second site.",
    "storage.md": "Storage is mirrored across both racks and holds 40 terabytes.",
    "network.md": "Network traffic crosses two links, and either can carry the load.",
}


def faults_of_a_run(gateway: Gateway, url: str) -> list[str]:
    (notes := gateway.folder / "notes").mkdir()
    for name, text in NOTES.items():
        (notes / name).write_text(text)
    local = {"baseUrl": url, "model": "small", "contextWindow": CONTEXT, "maxTokens": 200}
    reports = {"maxParallel": 1, "maxRewrites": 1}
    gateway.start({"agent": {"localModel": local}, "plugins": {"config": {"reports": reports}}})
    order = {"topic": TOPIC, "sources": [str(notes)]}
    path = f"/api/reports/{gateway.http.post('/api/reports', json=order).json()['id']}"
    with gateway.http.stream("GET", f"{path}/events") as response:
        for line in response.iter_lines():
            event = json.loads(line[6:]) if line.startswith("data: ") else {}
            if event.get("type") in ("thinking", "final"):
                print(event["content"], flush=True)
    report = gateway.http.get(path).json()
    document, error = report["document"], report["error"]
    if error:
        print(f"Error: {error}")
    uncited = [p for p in document["parts"] if p["section_id"] and "#ref-" not in p["markdown"]]
    checks = {
        "a traceback in the log": "Traceback" in gateway.log,
        "neither a report nor an error": not (report["closed"] or error),
        "a section with neither a citation nor a warning": any(not p["warnings"] for p in uncited),
        "an invented reference": any(
            each["quotation"].lower().strip(".") not in NOTES.get(each["source"], "").lower()
            for each in document["references"]
        ),
    }
    return [fault for fault, found in checks.items() if found]


def score_claims(arguments: list[str]) -> int:
    with (
        TemporaryDirectory() as folder,
        served(gguf_file(JUDGE), Path(folder, "llama.log"), threads=2, slots=SLOTS) as url,
    ):
        local = {"baseUrl": url, "model": "judge", "contextWindow": CONTEXT, "maxTokens": 300}
        reports = {"stepTimeoutMs": 1_800_000, "maxParallel": SLOTS}
        config = {"agent": {"localModel": local}, "plugins": {"config": {"reports": reports}}}
        (file := Path(folder, "config.json")).write_text(json.dumps(config))
        command = [sys.executable, "-m", "claim_scoring", "--config", file, *arguments]
        return subprocess.run(command).returncode


def main() -> int:
    faults = []
    with (
        TemporaryDirectory() as folder,
        served(gguf_file(MODEL), Path(folder, "llama.log")) as url,
        ScriptedModel(partial(under_grammar, url)) as relay,
    ):
        for name, base in {"as it is": url, "with its JSON under a grammar": relay.url}.items():
            print(f"\n=== {MODEL}, {name} ===", flush=True)
            with closing(Gateway(Path(folder, name), relay)) as gateway:
                faults += [f"{name}: {each}" for each in faults_of_a_run(gateway, base)]
    print("\n".join(faults) or "\nBoth runs ended honestly.")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(score_claims(sys.argv[1:]) if sys.argv[1:] else main())
