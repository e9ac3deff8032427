"""From paths to cases."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from rnnconform.results.errors import InputError
from rnnconform.suite import document, limits
from rnnconform.suite.case import DECLARED, Case
from rnnconform.suite.fields import Model, lowered
from rnnconform.suite.matrix import Expansion, expand
from rnnconform.suite.messages import unknown_field
from rnnconform.suite.mistakes import FaultyFiles, Mistakes
from rnnconform.suite.naming import is_case_file, is_ledger

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds the suite inside the package; a checkout holds it at its root.
BUILT_IN = _PACKAGE / "cases" if (_PACKAGE / "cases").is_dir() else _PACKAGE.parents[1] / "cases"

TargetCheck = Callable[[Sequence[str]], object]  # raises `InputError` at a name or pattern that fits no target


@dataclass(frozen=True)
class LocatedCase:
    """A case, and where it stands."""

    case: Case
    file: Path
    line: int  # of its entry

    @cached_property
    def resolved(self) -> dict[str, Any]:
        return self.case.model_dump(mode="json")

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


def load(paths: Sequence[Path] = ()) -> list[LocatedCase]:
    """The cases in these files and folders; with none, the built-in suite."""
    found: dict[str, LocatedCase] = {}
    with Mistakes() as mistakes:
        for file in case_files(paths, mistakes):
            with mistakes.gathering():
                load_file(file, found)
    return list(found.values())


def case_files(paths: Sequence[Path], mistakes: Mistakes) -> list[Path]:
    files: dict[Path, Path] = {}
    for path in paths or [BUILT_IN]:
        with mistakes.gathering():
            files |= {file.resolve(): file for file in _case_files(path)}
    return list(files.values())


def ledgers_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*") if is_ledger(file) and file.is_file())


def load_file(
    file: Path, found: dict[str, LocatedCase], check_targets: TargetCheck = lambda patterns: None
) -> list[LocatedCase]:
    """Its cases. They also join `found`, the cases of the run so far, whose names they must not repeat."""
    own: list[LocatedCase] = []
    with Mistakes() as mistakes:
        for entry in read_entries(file, "cases", mistakes, required=True):
            cases = expand(entry, partial(mistakes.add, file))
            for pattern in _target_patterns(entry, cases):
                try:
                    check_targets([pattern])
                except InputError as error:
                    mistakes.add(file, document.line_of(entry, ["targets"]), str(error))
            located = [LocatedCase(case, file, entry.line) for case in cases]
            own += located
            if repeats := [one for one in located if found.setdefault(one.case.name, one) is not one]:
                name = repeats[0].case.name
                message = f"two cases are named {name!r} (the first at {found[name].place}); rename one"
                mistakes.add(file, entry.line, message)
            if max(len(found), len(own)) > limits.CASES:
                message = f"the run is past the limit of {limits.CASES:,} cases; split it"
                raise FaultyFiles([f"{file}:{entry.line}: {message}"], stopped=True)
    return own


def _target_patterns(entry: Mapping[str, Any], cases: Iterable[Case]) -> list[str]:
    """As written too, since an entry with another mistake has no cases."""
    written = entry.get("targets")
    patterns = [lowered(one) for one in (written if isinstance(written, list) else [written]) if isinstance(one, str)]
    return list(dict.fromkeys([*patterns, *(pattern for case in cases for pattern in case.targets)]))


def read_entries(
    file: Path, key: str, mistakes: Mistakes, *, bare: bool = False, required: bool = False
) -> list[document.LocatedDict]:
    """The mappings listed under the file's one key, or with `bare` also under none. `x-` keys may hold anchors."""
    root = document.read(file, mistakes)
    if root is None:
        root = {}
    if bare and isinstance(root, list):
        root = {key: root}
    if not isinstance(root, dict) or (key not in root and {"name", "cell", "id"} & root.keys()):
        raise InputError(f"{file}:{document.line_of(root, [])}: the file must start with '{key}:', then a list")
    strangers = [other for other in root if other != key and not other.startswith("x-")]
    for other in strangers:
        hint = " (a key that only holds anchors must start with 'x-')"
        mistakes.add(file, document.line_of(root, [other]), f"{unknown_field(other, [key])}{hint}")
    entries = root.get(key) or []
    if not isinstance(entries, list):
        raise InputError(f"{file}:{document.line_of(root, [key])}: {key!r} must be a list; start each entry with '- '")
    if required and not (entries or strangers):
        raise InputError(f"{file}:1: the file is empty of {key}; list some under '{key}:'")
    for index, entry in enumerate(entries):
        if not isinstance(entry, dict):
            mistakes.add(file, document.line_of(entries, [index]), "each entry must be a mapping of fields")
    return [entry for entry in entries if isinstance(entry, document.LocatedDict)]


def json_schema() -> dict[str, Any]:
    class CaseEntry(Expansion, Case):
        """One case, or a matrix of them."""

    class CaseDocument(Model):
        """An rnnconform case file."""

        model_config = ConfigDict(json_schema_extra={"patternProperties": {"^x-": {}}})
        cases: Annotated[list[CaseEntry], Field(min_length=1)]

    schema = CaseDocument.model_json_schema()
    entry = schema["$defs"]["CaseEntry"]
    for name, declared in DECLARED.items():
        if declared.cells:
            field, cells = entry["properties"][name], " and ".join(map(str.upper, declared.cells))
            field["description"] = f"{cells} only. {field.get('description', '')}"
    entry |= {
        "required": ["name"],
        "anyOf": [{"required": ["cell"]}, {"required": ["matrix"], "properties": {"matrix": {"required": ["cell"]}}}],
    }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema


def _case_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    try:
        files = list(_case_files_under(path, set()))
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be searched for case files: {error.strerror}") from None
    if not files:
        raise InputError(
            f"{path}: this folder has no *.rnn.yaml or *.rnn.json; rename your case files, or give their paths"
        )
    return files


def _case_files_under(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """It follows links, as pytest does. Hidden folders hold virtual environments, and with them the built-in suite."""
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.is_dir():
            if not path.name.startswith(".") and path.name != "site-packages" and path.resolve() not in seen:
                yield from _case_files_under(path, seen)
        elif is_case_file(path):
            yield path
