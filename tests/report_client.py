"""A report as an HTTP client sees it, and sources to write it from."""

import json
from base64 import b64encode

TITLES = ["Backups", "Storage", "Network"]
NOTES = {
    "backups.md": "Backups run every night and are kept for 30 days on the second site.",
    "storage.txt": "Storage is mirrored across both racks and holds 40 terabytes.",
    "network.md": "Network traffic crosses two links, and either can carry the load.",
}


class Report:
    """Orders a report on a topic, or stands for the one with an ``id``."""

    def __init__(self, gateway, topic="", id="", **fields):
        self.http, order = gateway.http, {"topic": topic, **fields}
        self.id = id or self.http.post("/api/reports", json=order).raise_for_status().json()["id"]
        self.path = f"/api/reports/{self.id}"

    def stream(self):
        with self.http.stream("GET", f"{self.path}/events") as response:
            yield from (
                json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: ")
            )

    def send(self, text):
        self.http.post(f"{self.path}/input", json={"text": text}).raise_for_status()

    def tell(self, text):
        self.send(text)
        return list(self.stream())

    def resume(self):
        self.http.post(f"{self.path}/resume").raise_for_status()
        return list(self.stream())

    def add(self, **fields):
        return self.http.post(f"{self.path}/sources", json=fields).raise_for_status().json()

    def markdown(self):
        return self.http.get(f"{self.path}/file.md").text

    def listed(self):
        listing = self.http.get("/api/reports").json()["reports"]
        return next(each for each in listing if each["id"] == self.id)

    def now(self):
        return self.http.get(self.path).json()

    def texts(self):
        return [part["markdown"] for part in self.now()["document"]["parts"] if part["section_id"]]


def kinds(events):
    """The events' types and states, without progress notes or repeats."""
    named = [event.get("state", event["type"]) for event in events if event["type"] != "thinking"]
    return [name for name, before in zip(named, [None, *named], strict=False) if name != before]


def upload(name, text):
    return {"name": name, "data": b64encode(text.encode()).decode()}


def roles_called(team):
    """Return the roles that a team has played since this was last asked, sorted."""
    calls, team.calls = team.calls, []
    return sorted(role for role, _ in calls)
