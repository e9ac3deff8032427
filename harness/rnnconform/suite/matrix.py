"""One entry of a case file, expanded into its cases."""

import math
from collections.abc import Callable, Iterator
from itertools import chain, product
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError

from rnnconform.suite import document, limits, rules
from rnnconform.suite.case import Case
from rnnconform.suite.covering import Exclusion, cover
from rnnconform.suite.fields import Model, typed
from rnnconform.suite.messages import explain, fields_under, unknown_field

Row = dict[str, Any]  # dotted field to value
Mistake = tuple[list[Any], str]  # its path in the entry, and its message
# Once this many cases of a matrix have failed, only those with a value that is yet untried are looked at.
PATIENCE = 200


class Expansion(Model):
    matrix: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    """Fields, such as `units` or `head.units`, each with a list of values to try. `null` means the default."""
    exclude: list[Row] = []
    """Combinations of the matrix to leave out, each a mapping of fields. A list matches any of its values."""
    include: list[Row] = []
    """Cases to add to those of the matrix, each a mapping of fields."""
    coverage: Annotated[Literal["full", 1, 2, 3, 4, 5, 6], BeforeValidator(typed)] = "full"
    """`full` makes every combination. 2 makes fewer cases that still hold every pair of values, 3 every triple."""


def expand(entry: Any, complain: Callable[[int, str], None]) -> list[Case]:
    """The entry's sound cases. `complain` gets the line and the message of each mistake."""
    base = {key: value for key, value in entry.items() if key not in Expansion.model_fields}
    rows: list[tuple[Row, tuple[Any, ...]]] = []
    try:
        plan = Expansion.model_validate({key: value for key, value in entry.items() if key not in base})
        if not (mistakes := list(_plan_mistakes(plan, base))):
            rows += [(row, ("matrix",)) for row in _combinations(plan, base)]
            rows += [(row, ("include", index)) for index, row in enumerate(plan.include)]
            mistakes = [] if rows else [(["exclude"], "'exclude' leaves no case; narrow it")]
    except ValidationError as error:
        mistakes = list(explain(error.errors(), Expansion))
    except ValueError as error:
        mistakes = [(["matrix"], str(error))]
    if not mistakes:
        return _cases(entry, base, rows, complain)
    for path, message in chain(mistakes, _mistakes_outside_the_matrix(base)):
        complain(document.line_of(entry, path), message)
    return []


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


def _plan_mistakes(plan: Expansion, base: Row) -> Iterator[Mistake]:
    for key in plan.matrix:
        if value_at(base, key) is not None:
            yield ["matrix", key], f"{key!r} is both inside and outside the matrix; keep one of them"
        elif outer := [other for other in plan.matrix if key.startswith(f"{other}.")]:
            yield ["matrix", key], f"{key!r} is part of {outer[0]!r}, which the matrix also sets"
    for index, row in enumerate(plan.exclude):
        for key in row:
            try:
                check_key(key)
                _excluded(plan, base, key, row[key])
            except ValueError as error:
                yield ["exclude", index, key], str(error)


def _mistakes_outside_the_matrix(base: Row) -> Iterator[Mistake]:
    try:
        Case.model_validate(base)
    except ValidationError as error:
        # What is missing here may be in the matrix.
        errors = [one for one in error.errors() if one["type"] != "missing"]
        yield from explain(errors, Case, also=Expansion.model_fields)


def _combinations(plan: Expansion, base: Row) -> list[Row]:
    sizes = [len(values) for values in plan.matrix.values()]
    exclusions = [_exclusion(plan, base, row) for row in plan.exclude]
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
    return [{key: plan.matrix[key][at] for key, at in zip(plan.matrix, pick, strict=True)} for pick in picks]


def _exclusion(plan: Expansion, base: Row, row: Row) -> Exclusion:
    return {axis: _excluded(plan, base, key, row[key]) for axis, key in enumerate(plan.matrix) if key in row}


def _excluded(plan: Expansion, base: Row, key: str, wanted: Any) -> frozenset[int]:
    """The places of the wanted values among those of the field."""
    values, wanted = typed(plan.matrix.get(key, [value_at(base, key)])), typed(wanted)
    alternatives = [wanted] if wanted in values or not isinstance(wanted, list) else wanted
    if strays := [value for value in alternatives if value not in values]:
        raise ValueError(f"no case here has {key}: {_label(strays[0])}, so it cannot be excluded; mend or remove it")
    return frozenset(at for at, value in enumerate(values) if value in alternatives)


def _cases(
    entry: Any, base: Row, rows: list[tuple[Row, tuple[Any, ...]]], complain: Callable[[int, str], None]
) -> list[Case]:
    cases: list[Case] = []
    failures = 0
    tried: set[tuple[str, int]] = set()
    blamed: set[tuple[int, str]] = set()  # the lines and fields that misfit in an earlier case
    for row, origin in rows:
        values = {(key, id(value)) for key, value in row.items()}
        if failures >= PATIENCE and values <= tried:
            continue
        tried |= values
        try:
            case = Case.model_validate(_filled(base, row))
        except ValidationError as error:
            failures += 1
            for path, message in explain(error.errors(), Case, also=Expansion.model_fields):
                complain(_line(entry, row, origin, path), message)
            continue
        misfits = [(_line(entry, row, origin, one.field.split(".", 2)), one) for one in rules.misfits(case)]
        if not misfits:
            cases.append(case)
            continue
        failures += 1
        hint = f" (in {_labels(row)}: or drop that combination with 'exclude')" if row and origin == ("matrix",) else ""
        for line, misfit in misfits:
            if (line, misfit.field) not in blamed:
                complain(line, f"{misfit}{hint}")
        blamed |= {(line, misfit.field) for line, misfit in misfits}
    # Even its default says something false of another cell, unless it is there for the GRUs of a matrix.
    is_idle = not failures and all(case.cell != "gru" for case in cases)
    if is_idle and any("reset_after" in case.model_fields_set for case in cases):
        complain(document.line_of(entry, ["reset_after"]), str(rules.not_for_cell("reset_after", cases[0].cell)))
    return cases


def _filled(base: Row, row: Row) -> Row:
    data = dict(base)
    for key, value in row.items():
        data = _with(data, key.split("."), value)
    if data.get("name") and isinstance(data["name"], str):
        data["name"] += _labels(row)
    return data


def _line(entry: Any, row: Row, origin: tuple[Any, ...], path: list[Any]) -> int:
    """Of a field of a case: in the matrix or the included row, if its value comes from there."""
    dotted = ".".join(map(str, path))
    written = [key for key in row if f"{dotted}.".startswith(f"{key}.") or key.startswith(f"{dotted}.")]
    return document.line_of(entry, [*origin, written[0]] if written else path)


def _labels(row: Row) -> str:
    return "".join(f"[{key}:{_label(typed(value))}]" for key, value in row.items() if key != "name")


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
