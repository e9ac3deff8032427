"""The rows of the page's grid: what a case exercises. Each field of a case declares the rows that it has."""

from collections.abc import Iterable, Iterator
from typing import Any

from rnnconform.results.ordering import natural
from rnnconform.suite.case import DECLARED, Case

Feature = tuple[str, str]  # a heading and a label, such as ("direction", "reverse")

PLAIN = Case(name="plain", cell="rnn").model_dump(mode="json")
_ORDER = ("each", "changed", "used", "tiny", "settings", "tags")
_SHARED_HEADINGS = {"used": "uses", "tags": "tag"}
# The heading of each field that has rows, in the grid's order.
_HEADINGS = {
    name: _SHARED_HEADINGS.get(rows, name)
    for rows in _ORDER
    for name, declared in DECLARED.items()
    if declared.rows == rows
}


def features_of(resolved: dict[str, Any]) -> list[Feature]:
    named = (name for name in _HEADINGS if applies(name, resolved))
    return list(dict.fromkeys((_HEADINGS[name], label) for name in named for label in _labels(name, resolved)))


def applies(name: str, resolved: dict[str, Any]) -> bool:
    """Not if the results are from before the field was added, or the field that it qualifies is at its default."""
    beside = DECLARED[name].beside
    return resolved.get(name) is not None and not (beside and resolved.get(beside) in (None, PLAIN[beside]))


def in_grid_order(features: Iterable[Feature]) -> list[Feature]:
    headings = list(_HEADINGS.values())
    return sorted(features, key=lambda feature: (headings.index(feature[0]), natural(feature[1])))


def is_setting(feature: Feature) -> bool:
    return feature[0] in DECLARED and DECLARED[feature[0]].rows == "settings"


def _labels(name: str, case: dict[str, Any]) -> list[str]:
    declared, value = DECLARED[name], case[name]
    match declared.rows:
        case "changed" if value != PLAIN[name]:
            return [label for label in _each(value) if label not in _each(PLAIN[name])]
        case "each" | "tags":
            return _each(value)
        case "tiny" if value in (0, 1):
            return _each(value)
        case "used" if value:
            return [name]
        case "settings":
            return list(_settings(value))
    return []


def _settings(value: object, path: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _settings(item, f"{path}.{key}" if path else key)
    else:
        yield from (f"{path}: {label}" for label in _each(value))


def _each(value: object) -> list[str]:
    return [_label(item) for item in value] if isinstance(value, list) else [_label(value)]


def _label(value: object) -> str:
    if isinstance(value, dict):
        return str(value.get("name") or ", ".join(_settings(value)))
    return str(value).lower() if isinstance(value, bool | None) else str(value)
