"""constraints.txt pins everything that the project asks for, by name and version only."""

import re
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import ROOT

PIN = re.compile(r"(?P<name>[\w.-]+)==(?P<version>\d[\w.]*)(?P<marker> ; [\w '.<>=!()]+)?")
HEADER, *LINES = (ROOT / "constraints.txt").read_text().splitlines()


def versions_of(name: str) -> list[str]:
    pins = filter(None, map(PIN.fullmatch, LINES))
    return [p["version"] for p in pins if canonicalize_name(p["name"]) == canonicalize_name(name)]


def requirements() -> list[Requirement]:
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project = settings["project"]
    groups = [
        settings["build-system"]["requires"],
        project["dependencies"],
        *project["optional-dependencies"].values(),
    ]
    found = [Requirement(text) for group in groups for text in group]
    return [requirement for requirement in found if requirement.name != project["name"]]


def test_every_dependency_is_pinned_to_a_version_that_it_allows():
    unpinned = []
    for requirement in requirements():
        versions = versions_of(requirement.name)
        if not versions or not all(version in requirement.specifier for version in versions):
            unpinned.append(str(requirement))
    assert not unpinned, "run scripts/pin"


def test_the_file_holds_only_names_and_versions():
    assert HEADER.startswith("# ") and "://" not in HEADER
    assert [line for line in LINES if not PIN.fullmatch(line)] == []


def test_only_a_package_with_several_versions_has_markers():
    for pin in filter(None, map(PIN.fullmatch, LINES)):
        assert bool(pin["marker"]) == (len(versions_of(pin["name"])) > 1), pin[0]
