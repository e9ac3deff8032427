"""Make docs/upstream-bugs.md from the ledger, with a shrunk case and a script in docs/bugs/ for each entry.

Only entries that have no script yet are shrunk, so it can be run in one environment after another.
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from rnnconform.report.wording import by_kind, packages
from rnnconform.results.records import KINDS, Result
from rnnconform.runner.jobs import Check
from rnnconform.runner.plan import Plan, Settings
from rnnconform.runner.session import Session
from rnnconform.search.shrink.output import case_file
from rnnconform.search.shrink.proof import reproduce, trouble_with
from rnnconform.search.shrink.search import Search
from rnnconform.suite.ledger import NAME, Entry, read_ledger
from rnnconform.suite.loading import BUILT_IN, load
from rnnconform.suite.writing import set_fields
from rnnconform.targets import all_targets
from rnnconform.targets.entries import check_entry

PAGE = Path(__file__).with_name("upstream-bugs.md")
BUGS = PAGE.with_name("bugs")
LEDGER = BUILT_IN / NAME
INTRODUCTION = """\
# Upstream bugs

The built-in suite shows {counts}.
"Silent" means that you get no error: the numbers or shapes are wrong, or an input is accepted that should be refused.
[The ledger's page](ledger.md#kinds) says how a bug, a deliberate limit and a specification gap differ.

Each entry below links to the smallest case that shows it, and to a script that needs only the framework and NumPy.
The script's first line names the releases in which it fails. It ends in an `AssertionError`, or in the framework's own
error. A script that needs a GPU says so, and says how it was tested.

This page is [generated](shrink.md#the-page-of-upstream-bugs) from [the ledger](../cases/known.yaml), which lists
the known bugs. To change the page, edit that file.

| entry | kind | step | releases | free of it |
|---|---|---|---|---|
"""


def ledger() -> list[Entry]:
    return read_ledger(LEDGER, check_entry)


def page(entries: Sequence[Entry]) -> str:
    rows = (f"| [{entry.id}](#{entry.id}) | {' | '.join(_facts(entry).values())} |\n" for entry in entries)
    counts = by_kind((entry.kind, bool(entry.is_silent)) for entry in entries)
    return INTRODUCTION.format(counts=counts) + "".join(rows) + "".join(map(_section, entries))


def _facts(entry: Entry) -> dict[str, str]:
    only = ", ".join(f"`{target}`" for target in entry.targets)
    device = f" with `--device {entry.device}`" if entry.device else ""
    return {
        "Kind": KINDS[entry.kind] + (", silent" if entry.is_silent else ""),
        "Step": ", ".join(f"`{step}`" for step in entry.step) + (f" in {only}" if only else "") + device,
        "Releases": f"`{packages(entry.versions)}`" if entry.versions else "all that were tried",
        "Free of it": packages(entry.free) or "none known",
    }


def _section(entry: Entry) -> str:
    case, script = _files(entry)
    links = f"[script](bugs/{script.name}), [case](bugs/{case.name})" if script.exists() else "it has no script"
    facts = _facts(entry) | ({"Upstream": f"<{entry.link}>"} if entry.link else {}) | {"To reproduce": links}
    parts = [f"## {entry.id}", entry.reason, "\n".join(f"- {key}: {value}" for key, value in facts.items())]
    return "\n" + "\n\n".join(parts) + "\n"


def _files(entry: Entry) -> tuple[Path, Path]:
    # Not *.rnn.yaml, or pytest would collect these cases, which fail.
    return BUGS / f"{entry.id}.yaml", BUGS / f"{entry.id}.py"


def make_script(entry: Entry, session: Session, checks: Sequence[Check]) -> str:
    """What kept it from being made, if anything did."""
    trouble = "no built-in case shows it in this environment"
    for check in _candidates(entry, session.plan, checks):
        if not _shows(entry, first := session.check(check), first):
            continue
        search = Search(check, first, session.check, partial(_shows, entry, first))
        search.shrink()
        if others := set(search.result.known) - {entry.id}:
            trouble = f"it shows only together with {', '.join(sorted(others))}"
            continue
        repro = reproduce(search.check, search.result)
        if repro.trouble:
            return f"{repro.trouble}\n{case_file(search.case, check.target.name)}"
        case, script = _files(entry)
        case.write_text(case_file(search.case.model_copy(update={"name": entry.id}), check.target.name))
        script.write_text(repro.script)
        return ""
    return trouble


def _shows(entry: Entry, first: Result, result: Result) -> bool:
    """Other bugs may go, since a script is to show this one alone."""
    return result.verdict == "known" and entry.id in result.known and set(result.known) <= set(first.known)


def _candidates(entry: Entry, plan: Plan, checks: Sequence[Check]) -> list[Check]:
    """First its shrunk case, then those with the fewest other bugs, the plainest target and the fewest options."""
    order = sorted(all_targets(), key=lambda name: (not name.startswith("onnx+"), "+" in name))
    ranked = [
        ((len(plan.context(check).excusing), order.index(check.target.name), len(set_fields(check.case))), check)
        for check in checks
        if entry.applies(
            check.written.resolved, check.target.name, plan.versions(check.target), list(check.target.steps)
        )
        and not plan.settled(check)
    ]
    earlier = [_stored(entry)] if _files(entry)[0].exists() else []
    return earlier + [check for _, check in sorted(ranked, key=lambda pair: pair[0])]


def _stored(entry: Entry) -> Check:
    """Its shrunk case, as if that stood beside the ledger."""
    (written,) = load([_files(entry)[0]])
    return Check(replace(written, file=LEDGER), all_targets()[written.case.targets[0]])


def disagreement(entry: Entry, session: Session) -> str:
    """In this environment, do its shrunk case and its script both fail just where the ledger says?"""
    result = session.check(_stored(entry))
    if result.verdict not in ("known", "pass"):
        return f"the verdict on its case is {result.verdict}"
    return trouble_with(_files(entry)[1].read_text(), next(iter(result.findings), None))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ids", nargs="*", default=["*"], metavar="ID", help="ids or patterns; by default, all")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--redo", action="store_true", help="also shrink those that have a script")
    action.add_argument("--verify", action="store_true", help="run the scripts here, and hold them to the ledger")
    arguments, entries = parser.parse_args(), ledger()
    chosen = [entry for entry in entries if any(fnmatchcase(entry.id, pattern) for pattern in arguments.ids)]
    if not chosen:
        parser.error(f"no entry of {LEDGER} has such an id")
    troubles = []
    with Session(Settings(targets=["*"], diagnose=False)) as session:
        checks = [] if arguments.verify else session.plan.checks(load())
        # These runs are on the CPU, which cannot show a GPU's bug.
        for entry in (entry for entry in chosen if entry.device != "cuda"):
            has_script = _files(entry)[1].exists()
            if arguments.verify and has_script and not session.plan.settled(_stored(entry)):
                troubles.append(disagreement(entry, session))
            elif not arguments.verify and (arguments.redo or not has_script):
                troubles.append(make_script(entry, session, checks))
            else:
                continue
            print(f"{entry.id}: {troubles[-1] or 'ok'}", flush=True)
    if not arguments.verify:
        for stale in set(BUGS.glob("*.*")) - {path for entry in entries for path in _files(entry)}:
            stale.unlink()
        PAGE.write_text(page(ledger()))
    sys.exit(any(troubles))


if __name__ == "__main__":
    main()
