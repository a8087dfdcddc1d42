"""A script for every part that a model plays in a report."""

import json
import re

from pi_gateway.gateway.testing import Say

ROLES = {
    "You plan a report": "outline",
    "You write one section": "write",
    "You edit one section": "edit",
    "You judge one section": "evaluate",
    "You write a short introduction": "frame",
    "You work out what": "interpret",
    "You translate search": "translate",
}


def role_of(request):
    return next(
        (role for start, role in ROLES.items() if request.system.startswith(start)), "agent"
    )


def brief_of(request):
    return json.JSONDecoder().raw_decode(request.texts("user")[0])[0]


def verdict(score, action="approve", **more):
    scores = dict.fromkeys(("completeness", "accuracy", "relevance", "coherence"), score)
    return {"scores": scores, "recommendation": {"action": action, **more}}


def quoting(passage):
    """A sentence that cites the start of a passage truthfully."""
    words = re.search(r"[^\d\"“”\[\]`]{20,60}(?= |$|[\u3400-\u9fff。])", passage["text"])
    start = words[0].partition(" ")[2] if words.start() and words[0].isascii() else words[0]
    return f'[{passage["number"]}: "{start}"]'


class Team:
    """Assign to a role's method to change its part. Each takes the brief."""

    def __init__(self, titles, chinese=False, seconds=None):
        self.titles = titles
        self.chinese = chinese
        self.seconds = seconds or {}
        self.calls = []

    def __call__(self, request):
        role = role_of(request)
        brief = request if role == "agent" else brief_of(request)
        self.calls.append((role, brief))
        answer = getattr(self, role)(brief)
        answer = json.dumps(answer, ensure_ascii=False) if isinstance(answer, dict) else answer
        return Say(answer, pause=self.seconds.get(role, 0)) if isinstance(answer, str) else answer

    def briefs(self, role, title=None):
        found = [brief for called, brief in self.calls if called == role]
        return [brief for brief in found if title is None or brief["section"]["title"] == title]

    def agent(self, request):
        return f"echo: {request.said[-1]}"

    def outline(self, brief):
        return {"title": brief["query"], "sections": [{"title": title} for title in self.titles]}

    def write(self, brief):
        title, passages = brief["section"]["title"], brief["available_content"]
        cited = f" {quoting(passages[0])}" if passages else ""
        return f"谈谈{title}{cited}。" if self.chinese else f"On {title}{cited}."

    def edit(self, brief):
        return f"{brief['change_type']}: {brief['section']['title']}"

    def evaluate(self, brief):
        return verdict(0.9)

    def frame(self, brief):
        return {"introduction": "Opening words.", "summary": "Closing words."}

    def interpret(self, brief):
        return {"action": "chat", "reply": "Hello."}

    def translate(self, brief):
        word = "资料" if brief["language"] == "Chinese" else "words"
        return {"queries": [word for _ in brief["queries"]]}
