"""Scores the claim check on labelled claims, by code alone or with the configured model as judge.

Each line of the file is a JSON object with a "claim", its "evidence" and a "label". Any label but
"supported" counts as bad. "quote" is the part of the evidence that the claim cites, by default its
closest sentence, and "set" groups the results.
"""

import argparse
import random
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import get_args

import anyio
from pydantic import BaseModel, ValidationError

from pi_gateway.core import CompletionFailed, faults_in, language_of
from pi_gateway.core.config.problems import ConfigError
from pi_gateway.gateway.app import App
from pi_gateway.gateway.base.errors import GatewayError, sole_cause
from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.base.proxies import adopt_proxies
from pi_gateway.gateway.config.file import ConfigFile
from pi_gateway.gateway.config.snapshot import locate_pi
from pi_gateway.gateway.operations.probes import with_throwaway_app
from pi_gateway.gateway.pi.host import PiHost
from pi_gateway.plugins.reports.citations import check
from pi_gateway.plugins.reports.claims.quotations import sentences_of
from pi_gateway.plugins.reports.claims.wording import terms
from pi_gateway.plugins.reports.pieces import SlottedText
from pi_gateway.plugins.reports.roles import SectionPlan, Verdict
from pi_gateway.plugins.reports.sentences import sentences_in
from pi_gateway.plugins.reports.settings import ReportSettings
from pi_gateway.plugins.reports.sources.passage import Passage
from pi_gateway.plugins.reports.standings import Standing
from pi_gateway.plugins.reports.state import Report
from pi_gateway.plugins.reports.team import Team

_STANDINGS = get_args(Standing)
_LONGEST_QUOTATION = 700
_PLAN = SectionPlan(title="Findings", word_count=20)


class Case(BaseModel):
    claim: str
    evidence: str
    label: str
    quote: str = ""
    set: str = "all"

    @property
    def passages(self) -> dict[int, Passage]:
        return {1: Passage(source="evidence", text=self.evidence)}

    @property
    def text(self) -> str:
        """The claim as a writer would put it, with a citation after each of its sentences."""
        wanted, sentences = terms(self.claim), sentences_of(self.passages[1])
        closest = max(sentences, key=lambda each: len(terms(each) & wanted), default="")
        quote = " ".join((self.quote or closest).split())
        if len(quote) > _LONGEST_QUOTATION:
            quote = quote[:_LONGEST_QUOTATION].rsplit(" ", 1)[0]
        said = (each.words for each in sentences_in(SlottedText(self.claim, "", "")))
        return "\n\n".join(f'{each} [1: "{quote}"]' for each in said if each)

    def standing(self, verdicts: dict[str, Verdict]) -> Standing:
        """Return the worst standing among the claim's sentences."""
        found = check(self.text, self.passages, verdicts=verdicts).statements
        return max((each.standing for each in found), key=_STANDINGS.index, default="uncited")


def read_cases(path: Path) -> list[Case]:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeDecodeError) as error:
        sys.exit(f"{path} cannot be read: {error}")
    cases = []
    for number, line in enumerate(lines, 1):
        try:
            cases += [Case.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            sys.exit(f"{path}:{number}: {faults_in(error)}")
    return cases or sys.exit(f"{path} has no claims.")


def judged(cases: list[Case], config_path: Path | None) -> list[Standing]:
    """Judge each claim as a section of its own, in the evaluator's call. It costs tokens."""
    file = ConfigFile(config_path, Home())
    config = file.load()
    pi = locate_pi(config)
    settings = config.enabled.get("reports")
    settings = settings if isinstance(settings, ReportSettings) else ReportSettings()
    standings: dict[int, Standing] = {}
    failures: list[str] = []
    waiting = enumerate(cases)

    async def judge_some(app: App) -> None:
        for index, case in waiting:
            report = Report(topic="", language=language_of(case.claim))
            team, verdicts = Team(app.completions, settings, report), {}
            try:
                _, verdicts = await team.evaluate(_PLAN, case.text, case.passages)
            except CompletionFailed as error:
                if error.cause == "unreachable":
                    raise GatewayError(f"the model cannot be reached: {error}") from None
                failures.append(str(error))
            standings[index] = found = case.standing(verdicts)
            print(f"Claim {index + 1} of {len(cases)}, {case.label}: {found}", file=sys.stderr)

    async def judge_all(app: App, host: PiHost) -> None:
        await app.load(replace(config, enabled={}), pi)
        async with anyio.create_task_group() as judges:
            for _ in range(settings.max_parallel):
                judges.start_soon(judge_some, app)

    with_throwaway_app(file, config, judge_all)
    if failures:
        print(f"The model gave no usable answer for {len(failures)}. The first: {failures[0]}\n")
    return [standings[index] for index in range(len(cases))]


def table(cases: list[Case], standings: list[Standing]) -> str:
    rows: dict[tuple[str, str], Counter[Standing]] = {}
    for case, standing in zip(cases, standings, strict=True):
        label = "supported" if case.label == "supported" else "bad"
        for name in {case.set, "all"}:
            rows.setdefault((name, label), Counter())[standing] += 1
    lines = [("set", "label", "claims", *_STANDINGS, "flagged")]
    for (name, label), counts in sorted(rows.items(), key=lambda row: (row[0][0] == "all", row[0])):
        flagged = (counts["unsupported"] + counts["contradicted"]) / counts.total()
        numbers = (counts.total(), *(counts[each] for each in _STANDINGS))
        lines.append((name, label, *map(str, numbers), f"{flagged:.1%}"))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/score-claims", description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--code-only", action="store_true", help="call no model")
    parser.add_argument("--sample", type=int, metavar="N", help="take N claims, the same each time")
    parser.add_argument("--config", type=Path, help="default: the one that the gateway would use")
    arguments = parser.parse_args()
    cases = read_cases(arguments.file)
    if arguments.sample is not None:
        if arguments.sample < 1:
            parser.error("--sample has to be 1 or more")
        cases = random.Random(0).sample(cases, min(arguments.sample, len(cases)))
    adopt_proxies()
    try:
        if arguments.code_only:
            standings = [each.standing({}) for each in cases]
        else:
            standings = judged(cases, arguments.config)
    except* (ConfigError, GatewayError) as errors:
        problem = sole_cause(errors)
    else:
        return print(table(cases, standings))
    sys.exit(str(problem))


if __name__ == "__main__":
    main()
