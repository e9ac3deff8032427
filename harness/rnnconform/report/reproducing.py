"""What a reader needs to see a problem for themselves: its script, and the line that installs the releases."""

import re
import shlex
from collections.abc import Mapping
from functools import cache

from rnnconform.report.wording import release, saved_with
from rnnconform.results.records import SAVED_BY, KnownBug, Result
from rnnconform.suite.ledger import NAME, Entry, read_ledger
from rnnconform.suite.loading import BUILT_IN
from rnnconform.targets import all_targets
from rnnconform.targets.entries import check_entry
from rnnconform.targets.route import packages_of
from rnnconform.targets.versions import before, package

SCRIPTS = BUILT_IN.parent / "docs" / "bugs"  # in a wheel as in the repository
_PIN = re.compile(r"([\w.-]+) (\d\S*?)[,.](?: |$)")


@cache
def built_in_entries() -> dict[str, Entry]:
    return {entry.id: entry for entry in read_ledger(BUILT_IN / NAME, check_entry)}


def script_of(bug: KnownBug) -> str:
    """Empty unless it is the built-in entry: a user's ledger may use the same id for something else."""
    entry = built_in_entries().get(bug.id)
    if not entry or entry.reason != bug.reason or not (file := SCRIPTS / f"{entry.id}.py").is_file():
        return ""
    return file.read_text("utf-8")


def proved_with(script: str) -> dict[str, str]:
    """The releases in which a script was seen to fail, which its first line lists."""
    return dict(_PIN.findall(script.partition("\n")[0]))


def install_line(versions: Mapping[str, str]) -> str:
    """Empty where a package is no plain release: a nightly build has another name on PyPI, or is not there."""
    releases = {name: release(version) for name, version in versions.items()}
    plain = (re.fullmatch(r"\w[\w.-]*==\d+(\.\d+)*((rc|\.post)\d+)?", f"{name}=={v}") for name, v in releases.items())
    if not releases or not all(plain):
        return ""
    old = any(before(releases, name, package(name).numpy_2_from) for name in releases)
    pins = [f"{name}=={version}" for name, version in releases.items()]
    return shlex.join(["pip", "install", *pins, "numpy<2" if old else "numpy"])


def install_lines(result: Result) -> dict[str, str]:
    """For its command `again` and, if it ran on exports that were handed over, for `export_again`."""
    versions = {name: version for name, version in result.versions.items() if not name.startswith(SAVED_BY)}
    route = all_targets().get(result.target)
    if not (result.export_again and route and route.loader):
        return {"again": install_line(versions)}
    makers = {name: saved_with(result, name) for name in packages_of(route.makers)}
    loader = {name: versions.get(name, "") for name in route.loader.packages}
    return {"export": install_line(makers), "again": install_line(loader)}
