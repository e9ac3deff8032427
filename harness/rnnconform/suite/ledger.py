"""Ledgers: the upstream bugs that are known, each as narrow as the bug."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version
from pydantic import AfterValidator, Field, ValidationError, field_validator, model_validator

from rnnconform.faults import FAULTS
from rnnconform.results.findings import Finding, signature
from rnnconform.results.records import EntryKind, KnownBug
from rnnconform.suite import document
from rnnconform.suite.case import Case
from rnnconform.suite.fields import ErrorPattern, Misfit, Model, OneOrMore, SeveralMisfits, Word, typed
from rnnconform.suite.loading import read_entries
from rnnconform.suite.matrix import check_key, selects, value_at
from rnnconform.suite.messages import explain, suggestion
from rnnconform.suite.mistakes import Mistakes

NAME = "known.yaml"
OPERATORS = {"min", "max", "not", "has", "differs_from"}  # of a condition in `when`
Text = Annotated[str, Field(min_length=1)]


def _version_range(text: str) -> str:
    text = f"=={text}" if text[:1].isdigit() else text
    try:
        SpecifierSet(text)
    except InvalidSpecifier:
        raise ValueError(f"{text!r} is not a version range; write one such as '>=3.10,<3.16' or '==2.13.*'") from None
    return text


def _fault_name(name: str) -> str:
    if name not in FAULTS:
        raise ValueError(f"there is no fault {name!r}; {suggestion(name, sorted(FAULTS))}")
    return name


# The other codes stand for wrong numbers, which only a fault excuses, for a case's own claims, or for our own failures.
Excusable = Literal[
    "raised", "died", "hung", "not-finite", "state-without-steps", "wrong-shape", "layer-shape", "parameter-count",
    "frozen-parameters", "fusion", "declared-shape", "malformed-accepted", "reset-ignored", "dropout-idle",
]  # fmt: skip
WrongShape = Literal["extra-first-axis", "first-axis-lost", "traced-length", "padded-length", "batch-length"]
# With these the target returns tensors, and says nothing.
SILENT = {
    "not-finite", "state-without-steps", "wrong-shape", "layer-shape", "declared-shape", "malformed-accepted",
    "reset-ignored", "dropout-idle",
}  # fmt: skip


class Symptom(ErrorPattern):
    """How a bug shows, where no fault can reproduce it. All that is given must hold."""

    code: Word[Excusable] | None = None
    exception: OneOrMore[str] = ()
    status: OneOrMore[int] = ()
    tensor: OneOrMore[str] = ()
    shape: Word[WrongShape] | None = None

    def fits(self, finding: Finding, resolved: Mapping[str, Any]) -> bool:
        failure = signature(finding)
        wanted = (self.exception, failure.exception), (self.status, failure.status), (self.tensor, finding.tensor)
        return (
            failure.code in get_args(Excusable)
            and self.code in (None, failure.code)
            and all(not allowed or value in allowed for allowed, value in wanted)
            and self._shape_fits(finding.seen, finding.expected, resolved)
            and self.matches(failure.stage, finding.message)
        )

    def _shape_fits(self, seen: object, right: object, resolved: Mapping[str, Any]) -> bool:
        if not (self.shape and isinstance(seen, list) and isinstance(right, list)):
            return not self.shape
        if self.shape == "extra-first-axis":
            return seen == [1, *right]
        if self.shape == "first-axis-lost":
            return seen == right[1:]
        if self.shape == "padded-length":
            padding = resolved["steps"] - max(resolved["lengths"] or [resolved["steps"]])
            return len(seen) == len(right) and [a - b for a, b in zip(seen, right, strict=True) if a != b] == [padding]
        if self.shape == "batch-length":
            return len(right) == 3 and seen == [resolved["batch"], resolved["batch"], right[2]]
        same_values = len(seen) == len(right) and math.prod(seen) == math.prod(right)
        return same_values and seen[:1] == [value_at(resolved, "traced_at.steps")] != right[:1]


class Scope(Model):
    """The targets and releases that an entry is about."""

    step: OneOrMore[Word[str]] = ()  # it applies to any route that has one of these, and blames that one
    targets: OneOrMore[Word[str]] = ()
    versions: dict[Word[str], Annotated[str, AfterValidator(_version_range)]] = {}

    def covers(self, target: str, steps: Iterable[str]) -> bool:
        named = not self.targets or any(fnmatchcase(target, pattern) for pattern in self.targets)
        return named and (not self.step or self.blamed(steps) is not None)

    def blamed(self, steps: Iterable[str]) -> str | None:
        return next((step for step in steps if step in self.step), None)


class Entry(Scope):
    id: Text
    kind: Word[EntryKind] = "bug"
    silent: bool | None = None  # None leaves it to what the entry matches
    device: Word[Literal["cpu", "cuda"]] | None = None  # None if it has the bug on any
    free: dict[Word[str], str] = {}
    when: tuple[dict[str, Any], ...] = ({},)  # alternatives
    reason: Text
    link: str | None = None
    fault: Word[Annotated[str, AfterValidator(_fault_name)]] | None = None
    where: str | None = None  # narrows the fault to one of its variants
    error: OneOrMore[Symptom] = ()  # alternatives
    sometimes: bool = False  # it depends on more than `when` can say, so a pass is no sign of a fix

    @field_validator("when", mode="before")
    @classmethod
    def _names_fields(cls, when: Any) -> Any:
        alternatives = when if isinstance(when, list) else [when]
        misfits = [
            Misfit(key, f"when: {message}")
            for alternative in alternatives
            if isinstance(alternative, dict)
            for key, wanted in alternative.items()
            for message in _condition_mistakes(key, wanted)
        ]
        if misfits:
            raise SeveralMisfits(misfits)
        return typed(alternatives)

    @model_validator(mode="after")
    def _is_checkable(self) -> Self:
        if misfits := list(self._misfits()):
            raise SeveralMisfits(misfits)
        return self

    def _misfits(self) -> Iterator[Misfit]:
        if not (self.step or self.targets):
            yield Misfit("step", "give the 'step' of the route that has the bug, or the 'targets' that show it")
        if not (self.fault or self.error):
            yield Misfit("fault", "give 'fault', 'error' or both, so that a case is checked to fail in the known way")
        elif self.silent is not None and self._matches_in_silence not in (None, self.silent):
            shown = "no wrong numbers or shapes" if self.silent else "wrong numbers or shapes that come with no error"
            yield Misfit("silent", f"this entry matches {shown}; correct 'silent', or leave it out")
        if self.where is not None and not self.fault:
            yield Misfit("where", "'where' applies only to a 'fault'")

    @property
    def is_silent(self) -> bool | None:
        """Can it give wrong numbers or shapes with no error? None if the entry leaves that open."""
        return self._matches_in_silence if self.silent is None else self.silent

    @property
    def _matches_in_silence(self) -> bool | None:
        codes = {symptom.code for symptom in self.error}
        if self.fault or codes & SILENT:
            return True
        return None if None in codes else False

    def applies(
        self,
        resolved: Mapping[str, Any],
        target: str,
        versions: Mapping[str, str],
        steps: Sequence[str],
        device: str = "cpu",
    ) -> bool:
        resolved = {**resolved, "target": target, "route": list(steps)}
        return (
            self.covers(target, steps)
            and self.device in (None, device)
            and all(
                package in versions and Version(versions[package]).base_version in SpecifierSet(allowed)
                for package, allowed in self.versions.items()
            )
            and any(all(_holds(wanted, key, resolved) for key, wanted in one.items()) for one in self.when)
        )

    def summary(self, targets: Iterable[str]) -> KnownBug:
        return KnownBug(
            id=self.id,
            reason=self.reason,
            targets=list(targets),
            steps=list(self.step),
            versions=self.versions,
            free=self.free,
            link=self.link,
            kind=self.kind,
            silent=self.is_silent,
        )


def read_ledger(file: Path, scope_mistakes: Callable[[Scope], Iterable[tuple[str, str]]]) -> list[Entry]:
    """`scope_mistakes` knows the targets, and gives the field and the message of each mistake in naming them."""
    entries: list[Entry] = []
    ids: set[str] = set()
    with Mistakes() as mistakes:
        for written in read_entries(file, "known", mistakes, bare=True):
            try:
                entries.append(Entry.model_validate(written))
            except ValidationError as error:
                for path, message in explain(error.errors(), Entry):
                    mistakes.add(file, document.line_of(written, path), message)
            with suppress(ValidationError):  # it was listed above
                scope = Scope.model_validate({key: written.get(key) for key in Scope.model_fields})
                for field, message in scope_mistakes(scope):
                    mistakes.add(file, document.line_of(written, [field]), message)
            if isinstance(id := written.get("id"), str):
                if id in ids:
                    mistakes.add(file, written.line, f"two entries have the id {id!r}; rename one")
                ids.add(id)
    return entries


def _holds(wanted: Any, key: str, resolved: Mapping[str, Any]) -> bool:
    value = value_at(resolved, key)
    if isinstance(wanted, dict) and wanted.keys() <= OPERATORS:
        values: Sequence[Any] = value if isinstance(value, list) else [value]
        numbers = [item for item in values if isinstance(item, int | float)]
        return (
            ("not" not in wanted or not _holds(wanted["not"], key, resolved))
            and ("differs_from" not in wanted or value not in (None, value_at(resolved, wanted["differs_from"])))
            and ("has" not in wanted or any(selects(wanted["has"], item) for item in values))
            and ("min" not in wanted or any(number >= wanted["min"] for number in numbers))
            and ("max" not in wanted or any(number <= wanted["max"] for number in numbers))
        )
    # An activation with parameters also goes by its bare name.
    return selects(wanted, value) or (isinstance(value, dict) and "name" in value and selects(wanted, value["name"]))


def _condition_mistakes(key: str, wanted: Any) -> Iterator[str]:
    """An entry that wants a value which the field can never have would excuse nothing, in silence."""
    if key in ("target", "route"):
        return
    is_comparison = isinstance(wanted, dict) and wanted.keys() <= OPERATORS
    try:
        check_key(key)
        if is_comparison and "differs_from" in wanted:
            check_key(str(wanted["differs_from"]))
    except ValueError as error:
        yield str(error)
        return
    if is_comparison:
        bounds = [typed(wanted.get(bound, 0)) for bound in ("min", "max")]
        if not all(isinstance(bound, int | float) and bound == bound for bound in bounds):  # NaN is no number
            yield f"'min' and 'max' of {key!r} must be numbers"
    elif "." not in key and key not in ("lengths", "name"):
        for value in wanted if isinstance(wanted, list) else [wanted]:
            try:
                Case.model_validate({"name": "any", "cell": "lstm"} | {key: value})
            except ValidationError as error:
                yield from (message for _, message in explain(error.errors(), Case))
