"""The work of `check` that is done beside the original: its own row, each export, and each route's row."""

import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from rnnconform.judge.models.checks import ModelCheck
from rnnconform.judge.models.claim import Claim
from rnnconform.models import ports
from rnnconform.models.comparison import Comparison, compare
from rnnconform.models.isolation import loaded_as
from rnnconform.models.known import cite, known_bugs
from rnnconform.models.loading import load
from rnnconform.models.tracing import Explored
from rnnconform.results.contents import Contents
from rnnconform.results.errors import InputError
from rnnconform.results.findings import Finding
from rnnconform.results.observation import Failure
from rnnconform.results.records import Verdict
from rnnconform.results.runnable import CannotRun, Provenance, Tracing
from rnnconform.runner.blaming import Raised, blaming
from rnnconform.runner.worker import Lost, Worker
from rnnconform.suite.case import Case
from rnnconform.targets import all_targets, matching
from rnnconform.targets.exports import Export
from rnnconform.targets.route import Route
from rnnconform.targets.steps import Converter, Format, Host
from rnnconform.targets.usage import Usage
from rnnconform.targets.versions import versions_of
from rnnconform.targets.workspace import Workspace

ORIGINAL = "original"


@dataclass(frozen=True, kw_only=True)
class CheckRequest:
    claim: Claim = field(default_factory=Claim)
    targets: Sequence[str] = ()
    quantize: str | None = None
    arithmetic: str = "native"
    device: str = "cpu"
    trust: bool = False
    timeout: float = 600

    def __post_init__(self) -> None:
        choices = {"quantize": ("dynamic",), "arithmetic": ("native", "full"), "device": ("cpu", "cuda")}
        for option, allowed in choices.items():
            if (value := getattr(self, option)) not in allowed and (option, value) != ("quantize", None):
                raise InputError(f"--{option} {value}: choose {' or '.join(allowed)}")
        if not 0 < self.timeout <= 1e6:
            raise InputError(f"--timeout {self.timeout}: give a number of seconds above 0, up to a million")
        matching(self.targets)

    def names(self, route: str) -> bool:
        """The user asked for this very route, and not by a pattern."""
        return route in map(str.lower, self.targets)


@dataclass(eq=False)
class RouteCheck:
    """A row of the table: a route, or the original by itself."""

    route: str
    verdict: Verdict
    comparison: Comparison | None = None  # None if nothing was compared
    reason: str = ""  # why not
    files: list[Path] = field(default_factory=list)  # of its artifact

    @property
    def applies(self) -> bool:
        return self.verdict not in ("unsupported", "unavailable")


def converters_of(route: Route) -> tuple[Converter, ...]:
    """A route that ends in another build of the framework is handed the model as a file."""
    if route.artifact or not route.builder.handed_over_by:
        return route.converters
    return (route.builder.handed_over_by,)


def _moves(route: Route) -> bool:
    return bool(route.loader and route.loader.moves)


def failed(route: str, failure: Failure, names: tuple[str, str]) -> RouteCheck:
    check = ModelCheck(failure.stage)
    if failure.code == "harness":
        check.doubts.append(f"rnnconform itself failed, so nothing was shown: {failure.message.splitlines()[-1]}")
    else:
        finding = Finding(
            kind="export" if failure.stage == "export" else "crash",
            message=f"{failure.stage} failed in {failure.step}: {failure.message}",
            code=failure.code,
        )
        facts: dict[str, Any] = {name: getattr(failure, name) for name in ("stage", "exception", "status")}
        check.findings.append(replace(finding, blame=failure.step, quote=failure.message, **facts))
    return RouteCheck(route, check.verdict, Comparison(names, layers=[check]))


class Checker:
    """`environment` is that of the process that the user started."""

    def __init__(self, model: object, request: CheckRequest, folder: Path, environment: Mapping[str, str]) -> None:
        self.request, self.folder, self._environment = request, folder, environment
        self._worker: Worker | None = Worker(None, request.device, environment)  # it starts while the model loads
        self._explored: Explored | None = None
        try:
            self.original = loaded_as(ORIGINAL, model, trust=request.trust)
        except BaseException:
            self.close()
            raise
        self.claim = request.claim.with_examples(self.original.examples)
        self.name = Path(self.original.name).name

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None

    def routes(self) -> list[str]:
        """Those that start from its framework, without the one that is the original itself."""
        original, patterns = self.original, self.request.targets
        if original.why_not_run:
            return []
        if not original.runnable:
            way_out = "write a function that returns the model with them, and pass file.py:function"
            raise InputError(f"{original.name} holds weights alone, and no model that can run; {way_out}")
        framework = original.runnable.framework
        own = [name for name, route in all_targets().items() if framework and route.builder.framework == framework]
        if not own:
            raise InputError(
                f"no route starts from {original.name}; use compare to check it against the model that it was made from"
            )
        for pattern in patterns:
            if not set(matching([pattern])) & set(own):
                raise InputError(f"-t {pattern}: it does not start from {original.name}; choose from {', '.join(own)}")
        is_changed = self.request.quantize or self.request.device != "cpu"
        chosen = [name for name in own if not patterns or name in matching(patterns)]
        chosen = [name for name in chosen if is_changed or not self._is_itself(all_targets()[name])]
        # Few routes quantise or move, and the others would only crowd the table.
        return [name for name in chosen if self.request.names(name) or self._has_the_options(name)] or chosen

    def own_row(self) -> RouteCheck:
        if reason := self.original.why_not_run:
            check = ModelCheck("load", doubts=[f"{self.name} was not run: {reason}"])
            return RouteCheck(ORIGINAL, check.verdict, Comparison((self.name, self.name), layers=[check]))
        comparison = compare(self.original, self.original, replace(self.claim, laws=True))
        for check in comparison.checks:  # it stood on both sides
            check.findings = list({one.message: replace(one, blame=ORIGINAL) for one in check.findings}.values())
            check.not_compared = list(dict.fromkeys(check.not_compared))
        return RouteCheck(ORIGINAL, comparison.verdict, comparison)

    def refusal(self, name: str) -> RouteCheck | None:
        """The row of a route that is not to be tried."""
        route, request = all_targets()[name], self.request
        if route.missing:
            return RouteCheck(name, "unavailable", reason=route.missing)
        with self._borrowed():
            reason = route.lacks(self._case(), versions_of(route.packages))
        if route.converters and self.original.provenance.steps[:1] != (route.builder.name,):
            reason = reason or f"it needs a model that runs on the same back end as the target {route.builder.name}"
        if request.device != "cpu" and not _moves(route):
            reason = reason or f"a user's model runs in {route.path[-1].title} on the CPU only"
        if reason:
            return RouteCheck(name, "unsupported", reason=reason)
        task = f"{ports.__name__}:has_gpu"
        if request.device != "cpu" and not self._port_worker(None).call(task, name, timeout=request.timeout):
            return RouteCheck(name, "unavailable", reason=f"{route.path[-1].title} sees no GPU")
        return None

    def export(self, name: str) -> Path | Failure | RouteCheck:
        """The folder of its artifact."""
        route, folder = all_targets()[name], Path(tempfile.mkdtemp(dir=self.folder))
        try:
            with self._standing_in(route, folder) as (export, names):
                workspace = Workspace(route.imports, folder=str(folder), **names)
                for converter in converters_of(route):
                    lines = converter.write(export)
                    with blaming("export", converter.name):
                        workspace.run(lines)
        except Raised as raised:
            return raised.failure
        except CannotRun as refusal:
            return RouteCheck(name, "unsupported", reason=str(refusal))
        return folder

    def judge(self, name: str, made: Path | Failure) -> RouteCheck:
        route = all_targets()[name]
        if isinstance(made, Failure):
            return self._failed(route, made)
        try:
            return self._compared(route, made)
        except Raised as raised:
            return self._failed(route, raised.failure)
        except Lost as lost:
            self.close()
            return self._failed(route, lost.failure)

    def _compared(self, route: Route, folder: Path) -> RouteCheck:
        port, files = self._port(route, folder)
        if not port.runnable:
            return RouteCheck(route.name, "inconclusive", reason=f"the exported model was not run: {port.why_not_run}")
        explored = self._explore()
        claim = replace(
            self.claim,
            any_length=explored.frees_time,
            length=explored.length if explored.static and not explored.sampler.fixed("t") else None,
        )
        port = replace(port, name=route.name, provenance=self._provenance(route, port))
        comparison = compare(self.original, port, claim)
        for check in comparison.probes:  # the original's own row has said it
            check.findings = [one for one in check.findings if (one.code, one.blame) != ("size-frozen", ORIGINAL)]
        if self.request.quantize and not port.quantised:
            comparison.probes[0].conventions.append("The route's quantisation left every weight in floating point.")
        return RouteCheck(route.name, comparison.verdict, comparison, files=files)

    def _port(self, route: Route, folder: Path) -> tuple[Contents, list[Path]]:
        """With the files that a user would deploy."""
        artifact: Format | None = (*route.makers[:1], *converters_of(route))[-1].gives
        if not artifact:  # the framework's own quantised copy
            with self._standing_in(route, folder) as (_, names):
                return load(names["model"]), []
        path, files = artifact.model_in(folder), [folder / name for name in artifact.files if route.loader]
        if self.request.quantize and route.loader:
            with blaming("load", route.loader.name):
                if copy := route.loader.quantized(folder):
                    path, files = copy, [copy]
        usage = replace(self._usage(route), native=self.request.arithmetic == "native")
        opening = ports.Opening(route.name, path, usage, self.request.device)
        host = None if route.loader else route.host
        # A program may need the user's own classes, and runs in the framework that is loaded here already.
        if artifact.is_program and (route.loader or host == self._own_host()):
            return ports.opened(opening, partial(loaded_as, route.path[-1].name)), files
        return ports.opened_in(self._port_worker(host), opening, self.request.timeout), files

    def _failed(self, route: Route, failure: Failure) -> RouteCheck:
        row, explored = failed(route.name, failure, (self.name, route.name)), self._explore()
        assert row.comparison
        sampler = explored.sampler
        is_padded = sampler.with_role("lengths") or any(plan.declared.padding is not None for plan in sampler.plans)
        seen = {"batch": sampler.base.batch, "steps": explored.length, "lengths": [1] if is_padded else None}
        made = self._provenance(route, self.original)
        exported = replace(self.original, provenance=made)
        static = replace(exported, provenance=replace(made, fields={**made.fields, "traced_at": None}))
        for finding in row.comparison.findings:
            is_about_length = failure.stage == "export" and failure.code == "raised" and explored.frees_time
            if is_about_length and not known_bugs(finding, static, self.original, seen):
                finding.message += "\nthe export had a dynamic length; if one length is enough, pass --static"
            cite(finding, known_bugs(finding, exported, self.original, seen))
        return row

    def _provenance(self, route: Route, port: Contents) -> Provenance:
        traced = self._case().traced_at if route.converters else None
        fields = {**port.provenance.fields, "quantize": self.request.quantize, "arithmetic": self.request.arithmetic}
        if traced:
            fields["traced_at"] = {"batch": traced.batch, "steps": traced.steps}
        made, steps = self.original.provenance, tuple(route.steps)
        if route.builder.gives:  # the original is an artifact itself, and may tell what made it
            return Provenance(steps=(*made.steps[:-1], steps[-1]), versions=made.versions, fields=fields)
        return Provenance(steps=steps, versions=versions_of(route.packages), fields=fields)

    @contextmanager
    def _standing_in(self, route: Route, folder: Path) -> Iterator[tuple[Export, dict[str, Any]]]:
        with self._borrowed() as explored, warnings.catch_warnings(action="ignore"):
            usage, model = self._usage(route), explored.both.original
            inputs, outputs, example = explored.traced(fixed_batch=usage.fixed_batch)
            model.reset()
            with model.standing_in(Tracing(tuple(inputs), tuple(example), folder, usage.quantized)) as names:
                yield Export(usage, versions_of(route.packages), tuple(inputs), tuple(outputs), has_example=True), names

    @contextmanager
    def _borrowed(self) -> Iterator[Explored]:
        explored = self._explore()
        with explored.both.original.borrowed():
            yield explored

    def _explore(self) -> Explored:
        assert self.original.runnable
        if not self._explored:
            with self.original.runnable.borrowed():
                self._explored = Explored.of(self.original.runnable, self.claim)
        return self._explored

    def _case(self) -> Case:
        return self._explore().case(quantize=self.request.quantize, arithmetic=self.request.arithmetic)

    def _usage(self, route: Route) -> Usage:
        return route.usage(self._case(), self._explore().length)

    def _has_the_options(self, name: str) -> bool:
        route, request = all_targets()[name], self.request
        return bool(not request.quantize or route.path[-1].schemes) and (request.device == "cpu" or _moves(route))

    def _is_itself(self, route: Route) -> bool:
        return not route.converters and self.original.provenance.steps[-1:] == (route.path[-1].name,)

    def _own_host(self) -> Host | None:
        return next((route.host for route in all_targets().values() if self._is_itself(route)), None)

    def _port_worker(self, host: Host | None) -> Worker:
        if not (self._worker and self._worker.host == host and self._worker.usable):
            self.close()
            self._worker = Worker(host, self.request.device, self._environment)
        return self._worker
