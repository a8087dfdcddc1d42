"""User mode without a model: plain words, and never a tool's arguments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ...core import Activity, Language, Phrase
from .developer import masked_text

Facts = Mapping[str, Any]

_MAX_CAUSE_LENGTH = 300
_STATES = {
    "started": Phrase("Working on it…", "正在处理…"),
    "completed": Phrase("Done.", "已完成。"),
    "stopped": Phrase("Stopped.", "已停止。"),
    "interrupted": Phrase("Interrupted.", "已中断。"),
    "failed": Phrase("That did not work.", "处理失败。"),
}
_DONE_IN = Phrase("Done. Steps: {steps}. Time: {time}.", "已完成，共 {steps} 步，用时 {time}。")
_SECONDS = Phrase("{seconds} s", "{seconds} 秒")
_MINUTES = Phrase("{minutes} min {seconds} s", "{minutes} 分 {seconds} 秒")
_THINKING = Phrase("Thinking…", "正在思考…")
_USING = Phrase("Using {name}", "正在使用 {name}")
_PLAN = Phrase("The plan:", "执行计划：")
_STEP = Phrase(
    "{percent}% ({current}/{total}): {name}", "进度 {percent}%（{current}/{total}）：{name}"
)
_PASSED = Phrase("The check passed.", "检查通过。")
_NEEDS_WORK = Phrase("This needs more work.", "还需要调整。")
_RETRYING = Phrase(
    "That hit a problem. Trying again ({attempt}/{attempts}).",
    "遇到问题，正在重试（{attempt}/{attempts}）。",
)
_WAITING = {
    "sender": Phrase("Waiting for your approval…", "等待你的批准…"),
    "owner": Phrase("Waiting for an owner's approval…", "等待所有者批准…"),
}
_PROBLEM = Phrase("That hit a problem.", "遇到了问题。")


@dataclass(frozen=True, slots=True)
class PlainStatus:
    """A status in fixed wording, before any model has reworded it."""

    text: str
    cause: str = ""
    """Why something failed. No model may reword it."""

    @property
    def full_text(self) -> str:
        return self.reworded(self.text)

    def reworded(self, text: str) -> str:
        """Return ``text`` in place of the fixed wording, followed by the unchanged cause."""
        return f"{text}\n{self.cause}" if self.cause else text


def format_activity(activity: Activity, language: Language) -> PlainStatus | None:
    """Word an activity for a non-developer, or return None if it should not be shown.

    Missing or malformed facts get a generic wording.
    """
    try:
        plain = _KINDS.get(activity.kind, _generic)(activity.facts, language)
    except (LookupError, TypeError, ValueError):
        plain = _generic(activity.facts, language)
    return plain and PlainStatus(
        masked_text(plain.text), masked_text(plain.cause)[:_MAX_CAUSE_LENGTH]
    )


def _task_status(facts: Facts, language: Language) -> PlainStatus:
    status = str(facts["status"])
    if status == "completed" and facts.get("steps"):
        minutes, seconds = divmod(max(round(facts["ms"] / 1000), 1), 60)
        time = (_MINUTES if minutes else _SECONDS)(language, minutes=minutes, seconds=seconds)
        return PlainStatus(_DONE_IN(language, steps=facts["steps"], time=time))
    progress = f" ({facts['current']}/{facts['total']})" if "total" in facts else ""
    return PlainStatus((_STATES[status](language) if status in _STATES else status) + progress)


def _llm_call(facts: Facts, language: Language) -> PlainStatus | None:
    if "tokens" in facts:  # The end of a call only matters to a developer.
        return None
    return PlainStatus(f"{facts['purpose']}…" if "purpose" in facts else _THINKING(language))


def _tool_selection(facts: Facts, language: Language) -> PlainStatus:
    return PlainStatus(f"{facts.get('label') or _USING(language, name=facts['name'])}…")


def _approval(facts: Facts, language: Language) -> PlainStatus:
    if facts["status"] == "waiting":
        return PlainStatus(_WAITING[facts["approver"]](language))
    if facts["status"] == "approved":
        return _tool_selection(facts, language)
    return PlainStatus(_STATES["started"](language))


def _plan_details(facts: Facts, language: Language) -> PlainStatus:
    names = (step["name"] if isinstance(step, dict) else step for step in facts["steps"])
    return PlainStatus(
        "\n".join([_PLAN(language), *(f"{n}. {name}" for n, name in enumerate(names, 1))])
    )


def _step_progress(facts: Facts, language: Language) -> PlainStatus:
    current, total = facts["current"], facts["total"]
    percent = 100 * current // total if total else 0
    name = " ".join(filter(None, (facts["name"], facts.get("status"))))
    return PlainStatus(_STEP(language, percent=percent, current=current, total=total, name=name))


def _evaluation(facts: Facts, language: Language) -> PlainStatus:
    subject = f"{facts['name']}: " if "name" in facts else ""
    if facts["success"]:
        return PlainStatus(subject + _PASSED(language))
    return PlainStatus(subject + _NEEDS_WORK(language), str(facts.get("reason", "")))


def _reflection(facts: Facts, language: Language) -> PlainStatus:
    return PlainStatus(
        (_RETRYING if "attempt" in facts else _PROBLEM)(language, **facts), str(facts["failure"])
    )


def _generic(facts: Facts, language: Language) -> PlainStatus:
    return PlainStatus(str(facts.get("text") or _STATES["started"](language)))


_KINDS: dict[str, Callable[[Facts, Language], PlainStatus | None]] = {
    "task_status": _task_status,
    "llm_call": _llm_call,
    "tool_selection": _tool_selection,
    "approval": _approval,
    "plan_details": _plan_details,
    "step_progress": _step_progress,
    "evaluation": _evaluation,
    "reflection": _reflection,
}
