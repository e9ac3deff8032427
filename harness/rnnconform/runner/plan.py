"""What a run will do: which cases meet which targets, and what the judge is told of each."""

import os
import platform
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from rnnconform.judge.verdict import CaseContext
from rnnconform.results.errors import InputError
from rnnconform.results.records import SAVED_BY, Environment, KnownBug, Result
from rnnconform.runner.handover import Handover
from rnnconform.runner.jobs import Check
from rnnconform.suite import ledger
from rnnconform.suite.loading import BUILT_IN, LocatedCase, case_files, ledgers_in, load_file
from rnnconform.suite.mistakes import Mistakes
from rnnconform.suite.naming import is_case_file
from rnnconform.suite.selection import selector
from rnnconform.targets import DEFAULT, all_targets, matching
from rnnconform.targets.entries import check_entry, targets_of
from rnnconform.targets.route import Route
from rnnconform.targets.versions import package, versions_of


@dataclass(frozen=True, kw_only=True)
class Settings:
    targets: Sequence[str] = ()  # asked for by name; none means the default ones
    known: Sequence[Path] = ()
    exports: Path | None = None
    device: str = "cpu"
    cache: bool = True
    workers: int | None = None
    timeout: float | None = None
    diagnose: bool = True


class Plan:
    def __init__(self, settings: Settings) -> None:
        if settings.device not in ("cpu", "cuda"):
            raise InputError(f"--device {settings.device}: choose cpu or cuda")
        self.settings = settings
        self.handover = Handover.read(settings.exports) if settings.exports else None
        self.names = matching(settings.targets) or self._default_names()
        for name in (name.lower() for name in settings.targets):
            if name in all_targets() and (missing := self.missing(all_targets()[name])):
                raise InputError(f"the target {name} is unavailable: {missing}")
        self._ledgers: dict[Path, list[ledger.Entry]] = {}
        self._ledgers_in = cache(ledgers_in)
        self._folders: dict[Path, tuple[list[ledger.Entry], list[ledger.Entry], str]] = {}

    def load(self, paths: Sequence[Path]) -> list[LocatedCase]:
        """The cases under these paths. Raises with every mistake in them and in their ledgers."""
        found: dict[str, LocatedCase] = {}
        with Mistakes() as mistakes:
            files = case_files(paths, mistakes)
            for file in files:
                with mistakes.gathering():
                    load_file(file, found, matching)
            self.read_ledgers(files)
        return list(found.values())

    def read_ledgers(self, beside: Iterable[Path] = ()) -> None:
        """Those of the settings, and those beside these case files. Raises with every mistake in them."""
        files = [*self.settings.known, *(found for file in beside for found in self._ledgers_in(file.parent))]
        with Mistakes() as mistakes:
            for file in {file.resolve(): file for file in files}.values():
                with mistakes.gathering():
                    self._ledger(file)

    def checks(self, cases: Sequence[LocatedCase], keywords: str = "") -> list[Check]:
        selected = selector(keywords, {written.case.name for written in cases})
        return [
            Check(written, all_targets()[name])
            for written in cases
            for name in self.targets_of(written)
            if not keywords or selected(written.case, name)
        ]

    def settled(self, check: Check) -> Result | None:
        """The result, where it needs no run."""
        if reason := self.missing(check.target):
            return replace(self._blank(check), verdict="unavailable", reason=reason)
        target, case = check.target, check.case
        by_makers = target.lacks(case, self._makers_versions(target), target.makers)
        if reason := by_makers or target.lacks(case, self.versions(target), target.path[-1:]):
            return replace(self._blank(check), verdict="unsupported", reason=reason)
        if case.quantize and (blank := self._blank(check)).device != "cpu":
            return replace(blank, verdict="unsupported", reason="dynamic quantisation is for the CPU")
        return None

    def context(self, check: Check) -> CaseContext:
        blank = self._blank(check)
        excusing, quoted = (
            tuple(entry for entry in entries if self._applies(entry, check.target, blank))
            for entries in self._file_facts(check.written.file)[:2]
        )
        return CaseContext(check.case, blank, check.target.layout, excusing, quoted, self.settings.diagnose)

    def missing(self, target: Route) -> str:
        if not (self.handover and target.loader):
            return target.missing
        if not self.handover.holds(target):
            return f"{self.handover.folder} holds no exports from {target.makers[-1].name}"
        return target.loader.missing()

    def versions(self, target: Route) -> dict[str, str]:
        if not (self.handover and target.loader):
            return versions_of(target.packages)
        saved = self.handover.versions(target)
        both = saved | versions_of(target.loader.packages)
        older = {SAVED_BY + name: version for name, version in saved.items() if version != both[name]}
        return {name: both[name] for name in target.packages if name in both} | older

    @cached_property
    def environment(self) -> Environment:
        every = dict.fromkeys(name for target in all_targets().values() for name in target.packages)
        versions = versions_of([*every, "numpy", "rnnconform"])
        stack = "-".join(
            package(name).short + versions[name].partition("+")[0] for name in versions if package(name).short
        )
        name = os.environ.get("RNNCONFORM_ENVIRONMENT") or stack or "bare"
        if self.settings.device == "cuda":
            name += "-cuda"
        if self.handover:
            name += f" with exports from {self.handover.manifest.environment}"
        return Environment(
            name=name,
            versions=versions,
            python=platform.python_version(),
            platform=f"{platform.system()} {platform.machine()}",
            device=self.settings.device,
        )

    def bugs(self, ids: Iterable[str]) -> list[KnownBug]:
        self.read_ledgers()
        entries = {entry.id: entry for entries in reversed(self._ledgers.values()) for entry in entries}
        return [entries[id].summary(targets_of(entries[id])) for id in sorted(set(ids))]

    def targets_of(self, written: LocatedCase) -> list[str]:
        self._file_facts(written.file)  # a faulty ledger is refused before anything runs
        if not (patterns := written.case.targets):
            return self.names
        allowed = matching(patterns)
        # A case that names a target outright asks for it, unless the run has been told which to use.
        asked = [] if self.settings.targets or self.handover else [name for name in allowed if name in patterns]
        return list(dict.fromkeys([name for name in self.names if name in allowed] + asked))

    def _default_names(self) -> list[str]:
        """With exports, an artifact that no default target takes goes to every loader of its format."""
        if not self.handover:
            return list(DEFAULT)
        held = {name: target for name, target in all_targets().items() if self.handover.holds(target)}
        taken = {held[name].makers for name in DEFAULT if name in held}
        names = [name for name, target in held.items() if name in DEFAULT or target.makers not in taken]
        if programs := [name for name in names if (kind := held[name].artifact) and kind.is_program]:
            raise InputError(
                f"{self.handover.folder} holds saved models for {', '.join(programs)}, which can run any code; "
                "if you trust it, name the targets with -t"
            )
        return names

    def _makers_versions(self, target: Route) -> dict[str, str]:
        """One package may have saved in one release and load in another."""
        return self.versions(target) | (self.handover.versions(target) if self.handover and target.loader else {})

    def _applies(self, entry: ledger.Entry, target: Route, blank: Result) -> bool:
        """In the release that runs the step which has the bug."""
        in_a_maker = self.handover and entry.step and target.path[-1].name not in entry.step
        versions = self._makers_versions(target) if in_a_maker else blank.versions
        return entry.applies(blank.resolved, blank.target, versions, list(blank.route), blank.device)

    def _blank(self, check: Check) -> Result:
        target, settings = check.target, self.settings
        options = [word for file in settings.known for word in ("--known", str(file))]
        options += ["--exports", str(settings.exports)] if settings.exports else []
        options += ["--device", settings.device] if settings.device != "cpu" else []
        path = self._file_facts(check.written.file)[2]
        selection = [*filter(None, [path]), "-k", check.case.name, "-t", target.name]
        export = ["rnnconform", "export", *selection, "--out", str(settings.exports)]
        return Result(
            case=check.case.name,
            target=target.name,
            environment=self.environment.name,
            verdict="error",
            resolved=check.written.resolved,
            file=path or f"cases/{check.written.file.name}",
            versions=self.versions(target),
            route=target.steps,
            device=settings.device if target.path[-1].moves else "cpu",
            again=shlex.join(["rnnconform", "run", *selection, *options]),
            export_again=shlex.join(export) if settings.exports and target.loader else "",
        )

    def _file_facts(self, file: Path) -> tuple[list[ledger.Entry], list[ledger.Entry], str]:
        """For a case file: the entries that excuse, those that are only quoted, and its path in a command."""
        if file not in self._folders:
            ledgers = [*self.settings.known, *self._ledgers_in(file.parent)]
            excusing = [entry for found in ledgers for entry in self._ledger(found)]
            ids = {entry.id for entry in excusing}
            quoted = [entry for entry in self._ledger(BUILT_IN / ledger.NAME) if entry.id not in ids]
            shown = str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)
            # The built-in suite runs without a path, wherever it is installed; a file named like an option needs one.
            in_suite = file.parent.resolve() == BUILT_IN and is_case_file(file)
            self._folders[file] = excusing, quoted, "" if in_suite else f"./{shown}" if shown.startswith("-") else shown
        return self._folders[file]

    def _ledger(self, file: Path) -> list[ledger.Entry]:
        if (key := file.resolve()) not in self._ledgers:
            self._ledgers[key] = ledger.read_ledger(file, check_entry)
        return self._ledgers[key]
