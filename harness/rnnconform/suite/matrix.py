"""One entry of a case file, expanded into its cases."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError

from rnnconform.suite import document, limits, rules
from rnnconform.suite.case import Case
from rnnconform.suite.covering import Exclusion, cover
from rnnconform.suite.fields import Misfit, Model, typed
from rnnconform.suite.messages import explain, fields_under, unknown_field

Row = dict[str, Any]  # dotted field to value


class Expansion(Model):
    matrix: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    """Any field, perhaps dotted, with the values to try. `null` stands for its default."""
    exclude: list[Row] = []
    """Drops the combinations that match a row. A list matches any of its values."""
    include: list[Row] = []
    """Each row adds one case."""
    coverage: Annotated[Literal["full", 1, 2, 3, 4, 5, 6], BeforeValidator(typed)] = "full"
    """Every combination, or fewer cases in which each combination of this many values still occurs."""


class Mistake(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


def expand(entry: Any) -> list[Case]:
    """Raises `Mistake`."""
    base = {key: value for key, value in entry.items() if key not in Expansion.model_fields}
    try:
        plan = Expansion.model_validate({key: value for key, value in entry.items() if key not in base})
        rows = [(row, ("matrix",)) for row in _combinations(plan, base)]
    except ValidationError as error:
        path, message = explain(error, Expansion)
        raise Mistake(document.line_of(entry, path), message) from None
    except ValueError as error:
        path = error.path if isinstance(error, _Misplaced) else ["matrix"]
        raise Mistake(document.line_of(entry, path), str(error)) from None
    included = [(row, ("include", index)) for index, row in enumerate(plan.include)]
    cases = [_case(entry, base, row, origin) for row, origin in (*rows, *included)]
    # Even its default says something false of another cell, unless it is there for the GRUs of a matrix.
    if all(case.cell != "gru" for case in cases) and any("reset_after" in case.model_fields_set for case in cases):
        raise Mistake(document.line_of(entry, ["reset_after"]), str(rules.not_for_cell("reset_after", cases[0].cell)))
    return cases


def value_at(data: Any, key: str) -> Any:
    for part in key.split("."):
        data = data.get(part) if isinstance(data, dict) else None
    return data


def selects(wanted: Any, value: Any) -> bool:
    """Is the value the wanted one, or one of a list of them? Both are `typed`."""
    return bool(value == wanted or (isinstance(wanted, list) and value in wanted))


def check_key(key: str) -> None:
    """Raise unless the dotted key is a field of a case."""
    parts = key.split(".")
    for depth, part in enumerate(parts):
        if (choices := fields_under(Case, parts[:depth])) and part not in choices:
            raise ValueError(unknown_field(part, choices))


class _Misplaced(ValueError):
    def __init__(self, path: list[Any], message: str) -> None:
        super().__init__(message)
        self.path = path


def _combinations(plan: Expansion, base: Row) -> list[Row]:
    for key in plan.matrix:
        outer = [other for other in plan.matrix if key.startswith(f"{other}.")]
        if value_at(base, key) is not None:
            raise _Misplaced(["matrix", key], f"{key!r} is both inside and outside the matrix; keep one of them")
        if outer:
            raise _Misplaced(["matrix", key], f"{key!r} is part of {outer[0]!r}, which the matrix also sets")
    sizes = [len(values) for values in plan.matrix.values()]
    exclusions = [_exclusion(plan, base, index) for index in range(len(plan.exclude))]
    picks: Iterator[tuple[int, ...]]
    if plan.coverage == "full" or plan.coverage >= len(sizes):
        limits.check(math.prod(sizes), limits.CASES, "cases in one matrix", "use fewer values, or set 'coverage: 2'")
        picks = (
            pick
            for pick in product(*map(range, sizes))
            if not any(all(pick[axis] in values for axis, values in rule.items()) for rule in exclusions)
        )
    else:
        least = math.prod(sorted(sizes)[-plan.coverage :])
        limits.check(least, limits.CASES, "cases in one matrix", "use fewer values, or lower 'coverage'")
        picks = cover(sizes, plan.coverage, exclusions) if all(exclusions) else iter(())
    rows = [{key: plan.matrix[key][at] for key, at in zip(plan.matrix, pick, strict=True)} for pick in picks]
    if not rows and not plan.include:
        raise _Misplaced(["exclude"], "'exclude' leaves no case; narrow it")
    return rows


def _exclusion(plan: Expansion, base: Row, index: int) -> Exclusion:
    rule = {}
    for key, wanted in plan.exclude[index].items():
        try:
            check_key(key)
        except ValueError as error:
            raise _Misplaced(["exclude", index, key], str(error)) from None
        values, wanted = typed(plan.matrix.get(key, [value_at(base, key)])), typed(wanted)
        alternatives = [wanted] if wanted in values or not isinstance(wanted, list) else wanted
        if strays := [value for value in alternatives if value not in values]:
            message = f"no case here has {key}: {_label(strays[0])}, so it cannot be excluded; mend or remove it"
            raise _Misplaced(["exclude", index, key], message)
        if key in plan.matrix:
            rule[list(plan.matrix).index(key)] = frozenset(at for at, v in enumerate(values) if v in alternatives)
    return rule


def _case(entry: Any, base: Row, row: Row, origin: tuple[Any, ...]) -> Case:
    data = dict(base)
    for key, value in row.items():
        data = _with(data, key.split("."), value)
    labels = "".join(f"[{key}:{_label(typed(value))}]" for key, value in row.items() if key != "name")
    if isinstance(data.get("name"), str):
        data["name"] += labels
    try:
        return rules.check(Case.model_validate(data))
    except ValidationError as error:
        path, message = explain(error, Case, also=Expansion.model_fields)
    except Misfit as error:
        path, message = error.field.split(".", 2), str(error)
        if labels and origin == ("matrix",):
            message += f" (in {labels}: or drop that combination with 'exclude')"
    dotted = ".".join(map(str, path))
    written = [key for key in row if f"{dotted}.".startswith(f"{key}.") or key.startswith(f"{dotted}.")]
    raise Mistake(document.line_of(entry, [*origin, written[0]] if written else path), message)


def _with(data: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    # A bare name is short for {name: ...}.
    data = data if isinstance(data, dict) else {"name": data} if data else {}
    return data | {path[0]: _with(data.get(path[0]), path[1:], value)}


def _label(value: Any) -> str:
    """Only characters that `pytest -k` takes."""
    if isinstance(value, list):
        return "-".join(map(_label, value))
    if isinstance(value, dict):
        return "-".join(("" if isinstance(item, str) else key) + _label(item) for key, item in value.items())
    return str(value).lower()
