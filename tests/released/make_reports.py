"""Writes 0.1.0/reports.json: reports in several states, as that release saved them.

Run it as make_state.py is run, and likewise never with later code. The file holds the reports
plugin's rows of two tables, by key. Each report's topic names its state.
"""

import json
import sqlite3
import sys
import threading
from contextlib import closing
from pathlib import Path

from scripted_team import Team

from pi_gateway.gateway.testing import Fail, Gateway, Say, ScriptedModel, eventually

TARGET = Path(__file__).with_name("0.1.0") / "reports.json"
TITLES = ["Backups", "Storage", "Network"]
RESULTS = [
    {"title": "Backups", "content": "Backups run every night and are kept on the second site."},
    {"title": "Storage", "content": "Storage is mirrored across both racks in the basement."},
    {"title": "Network", "content": "Network traffic crosses two links, and either is enough."},
]


def refuse(brief):
    return Fail(401, "Incorrect API key provided")


def write(gateway, topic, *inputs, **roles):
    """Order a report, with some of the team's roles replaced, and wait until it rests."""
    gateway.model.script = team = Team(TITLES)
    vars(team).update(roles)
    order = {"topic": topic, "search_results": RESULTS, "interactive": bool(inputs)}
    path = "/api/reports/" + gateway.http.post("/api/reports", json=order).json()["id"]
    if topic == "interrupted":
        eventually(lambda: gateway.http.get(path).json()["written"] == 1)
        eventually(lambda: gateway.http.get(f"{path}/file.md").text.count("Half") == 2)
        gateway.http.post(f"{path}/pause").raise_for_status()
    gateway.http.get(f"{path}/events")
    for text in inputs:
        gateway.http.post(f"{path}/input", json={"text": text}).raise_for_status()
        gateway.http.get(f"{path}/events")


def only_backups(otherwise):
    honest = Team(TITLES).write
    return lambda brief: (honest if brief["section"]["title"] == "Backups" else otherwise)(brief)


def main(scratch):
    with ScriptedModel() as model, closing(Gateway(scratch, model)) as gateway:
        gateway.start()
        write(gateway, "finished")
        half = only_backups(lambda brief: Say("Half", until=threading.Event()))
        write(gateway, "interrupted", write=half)
        write(gateway, "failed", write=only_backups(refuse), frame=refuse)
        write(gateway, "unjudged", evaluate=lambda brief: "gibberish")
        write(gateway, "unframed", frame=refuse)
        write(gateway, "unplanned", outline=refuse)
        write(gateway, "edited", "start", "rewrite section 2", "export")
        write(gateway, "stale", "start", "export", "remove section 3")
        gateway.stop()
        with closing(sqlite3.connect(gateway.home / "store" / "gateway.db")) as db:
            rows = "SELECT key, CAST({} AS TEXT) FROM {} WHERE space = 'plugin:reports'"
            saved = {
                table: dict(db.execute(rows.format(column, table)))
                for table, column in (("storage", "value"), ("files", "data"))
            }
    TARGET.write_text(json.dumps(saved, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
