"""YAML or JSON as lists, mappings and text, each with its line.

Scalars stay text, and the schema gives them their type. So `1e-3`, `"20"` and `yes` mean what their field needs,
and a case named `no` keeps its name.
"""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from rnnconform.results.errors import InputError
from rnnconform.suite import limits
from rnnconform.suite.mistakes import Mistakes

NULLS = ("", "~", "null", "Null", "NULL")
JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')


class LocatedDict(dict[str, Any]):
    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[Any, int] = {}


class LocatedList(list[Any]):
    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[Any, int] = {}


def line_of(node: Any, path: Iterable[Any]) -> int:
    """The line of the deepest part of the path that is written in the node."""
    line: int = getattr(node, "line", 1)
    for key in path:
        if key not in getattr(node, "lines", ()):
            break
        line, node = node.lines[key], node[key]
    return line


def _is_binary(data: bytes) -> bool:
    """Models are full of these control characters. Text has none, but as halves of UTF-16's characters."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    return not is_wide and sum(0 < byte < 9 for byte in data[:65536]) > 3


def _json_as_yaml(data: bytes) -> bytes:
    """JSON on the same lines, in the forms that YAML shares. Anything else is left as it is."""
    try:
        json.loads(data)
    except (ValueError, RecursionError):
        return data

    def escaped(string: re.Match[str]) -> str:
        """YAML refuses JSON's surrogate pairs, and some characters that JSON leaves raw."""
        return '"' + json.loads(string[0]).encode("unicode_escape").decode().replace('"', '\\"') + '"'

    return JSON_STRING.sub(escaped, data.decode(json.detect_encoding(data))).replace("\t", " ").encode()


def read(path: Path, mistakes: Mistakes) -> Any:
    """Raises at a mistake that the rest of the file cannot be read past."""
    builder = _Builder(path, mistakes)
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
        if _is_binary(data):
            way_out = "if it is a model, give it to `rnnconform inspect` or `rnnconform compare`"
            raise InputError(f"{path}: it is a binary file, not a case file; {way_out}")
        if len(data) > limits.FILE_BYTES:
            raise ValueError(f"the file's size is past the limit of {limits.FILE_BYTES:,} bytes; split it")
        data = _json_as_yaml(data)
        return builder.document(yaml.parse(data, Loader=yaml.CSafeLoader))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except yaml.reader.ReaderError as error:
        line = data[: error.position].count(b"\n") + 1
        raise InputError(f"{path}:{line}: the encoding is not UTF-8 ({error.reason}); save the file as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        raise InputError(f"{path}:{line + 1}: {_syntax_error(error.problem or '', data, line)}") from None
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path}:{builder.line}: {error}") from None


def _syntax_error(problem: str, data: bytes, line: int) -> str:
    lines = [text.decode(errors="replace") for text in data.splitlines()[max(line - 1, 0) : line + 1]]
    if "nesting depth" in problem:  # the parser reads ahead, and may meet its own limit before ours
        return f"the nesting is past the limit of {limits.NESTING}; flatten the file"
    if data.lstrip().startswith((b"{", b"[")):
        return f"not valid JSON or YAML: {problem}, at {''.join(lines[-1:]).strip()[:60]!r}"
    if any(text.lstrip(" ").startswith("\t") for text in lines):
        return "a tab cannot indent YAML; use spaces"
    if any("\N{NO-BREAK SPACE}" in text for text in lines):
        return "this line or the one before has a no-break space, which YAML takes for text; type a plain space"
    return f"not valid YAML: {problem}, at {''.join(lines[-1:]).strip()[:60]!r}"


class _Builder:
    """Builds from the parser's events, so that a limit stops it before the work is done."""

    def __init__(self, path: Path, mistakes: Mistakes) -> None:
        self.line = 1
        self._path, self._mistakes = path, mistakes
        self._values = 0
        self._anchors: dict[str, tuple[Any, int]] = {}  # each with the number of values in it

    def document(self, events: Iterator[Any]) -> Any:
        self._events = events
        found = None
        for event in events:
            line = event.start_mark.line + 1
            if isinstance(event, yaml.NodeEvent) and (node := self._node(event, 0)) is not None:
                if found is not None:
                    self.line = line
                    raise ValueError("a second document starts here; remove the '---' and keep one list")
                found = node
        return found

    def _node(self, event: Any, depth: int) -> Any:
        self.line = event.start_mark.line + 1
        before = self._values
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise ValueError(f"no anchor '&{event.anchor}' is complete before this alias; quote it if it is text")
            node, size = self._anchors[event.anchor]
            self._count(size)
            return node
        self._count(1)
        if (event.tag and not event.tag.startswith("tag:yaml.org,2002:")) or "python" in (event.tag or ""):
            raise ValueError(f"the tag {event.tag!r} has no meaning here; remove it")
        if isinstance(event, yaml.ScalarEvent):
            node = None if event.implicit[0] and event.value in NULLS else event.value
        else:
            limits.check(depth, limits.NESTING, "levels of nesting", "flatten the file")
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            node = self._mapping(depth + 1) if is_mapping else self._sequence(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = node, self._values - before
        return node

    def _sequence(self, depth: int) -> LocatedList:
        node = LocatedList(self.line)
        for event in self._until_end():
            node.lines[len(node)] = event.start_mark.line + 1
            node.append(self._node(event, depth))
        return node

    def _mapping(self, depth: int) -> LocatedDict:
        node = LocatedDict(self.line)
        for event in self._until_end():
            key = self._node(event, depth)
            if not isinstance(key, str):
                raise ValueError("a key must be a name")
            if key in node:
                message = f"duplicate key {key!r}, first on line {node.lines[key]}; keep one of them"
                self._mistakes.add(self._path, self.line, message)
            node.lines[key] = self.line
            node[key] = self._node(next(self._events), depth)
        merged = node.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, LocatedDict):
                raise ValueError("'<<' takes a mapping, or a list of them")
            for key in [key for key in other if key not in node]:
                node[key], node.lines[key] = other[key], other.lines[key]
        return node

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _count(self, values: int) -> None:
        self._values += values
        limits.check(self._values, limits.VALUES_IN_FILE, "values, with aliases expanded,", "split the file")
