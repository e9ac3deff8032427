"""Does a ledger entry speak of targets that exist?"""

from collections.abc import Iterator

from rnnconform.results.errors import InputError
from rnnconform.suite.ledger import Scope
from rnnconform.suite.messages import suggestion
from rnnconform.targets import all_targets, matching


def check_entry(entry: Scope) -> Iterator[tuple[str, str]]:
    """Each field that names a step or a target that does not exist, or a package that it cannot meet; and a message."""
    if strangers := list(_unknown_names(entry)):
        yield from strangers
    elif not (names := targets_of(entry)):
        yield "step", f"none of these targets has the step {' or '.join(entry.step)}; drop 'targets' or 'step'"
    else:
        packages = dict.fromkeys(package for name in names for package in all_targets()[name].packages)
        for package in sorted(entry.versions.keys() - packages):
            yield "versions", f"these targets use no package {package!r}; {suggestion(package, packages)}"


def _unknown_names(entry: Scope) -> Iterator[tuple[str, str]]:
    for pattern in entry.targets:
        try:
            matching([pattern])
        except InputError as error:
            yield "targets", str(error)
    steps = dict.fromkeys(step for target in all_targets().values() for step in target.steps)
    for step in entry.step:
        if step not in steps:
            yield "step", f"no route has a step {step!r}; {suggestion(step, steps)}"


def targets_of(entry: Scope) -> list[str]:
    return [name for name, target in all_targets().items() if entry.covers(name, target.steps)]
