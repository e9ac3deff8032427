"""The packages that back ends use. What is installed is read from metadata, so that nothing is imported."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata

from packaging.version import Version

from rnnconform.network.discovery import declared


@dataclass(frozen=True)
class Package:
    """A back end lists, as `PACKAGES`, those that there is more to say of than a name."""

    name: str
    builds: tuple[str, ...] = ()  # other names that it is published under
    short: str = ""  # with this, its version goes into the default name of an environment
    numpy_2_from: str = "0"  # its releases before this one need NumPy 1
    opt_out: Mapping[str, str] = field(default_factory=dict)  # the variables that turn its telemetry off
    # The variables for a worker: on "any" device, on the "cpu", and on "cuda".
    environment: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


@cache
def package(name: str) -> Package:
    return next((one for one in declared("PACKAGES") if one.name == name), Package(name))


@cache
def installed(name: str) -> str | None:
    builds = (found for build in (name, *package(name).builds) for found in metadata.distributions(name=build))
    return next((build.version for build in builds), None)


def versions_of(packages: Iterable[str]) -> dict[str, str]:
    return {name: version for name in packages if (version := installed(name))}


def before(versions: Mapping[str, str], name: str, release: str) -> bool:
    return name in versions and _release(versions[name]) < _release(release)


@cache
def _release(version: str) -> tuple[int, ...]:
    return Version(version).release
