"""What is installed, read from package metadata so that nothing is imported."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib import metadata

from packaging.version import Version

# One import name is published under several names.
BUILDS = {
    "tensorflow": ("tensorflow", "tensorflow-cpu", "tensorflow-macos", "tensorflow-aarch64", "tf-nightly"),
    "keras": ("keras", "keras-nightly"),
    "onnx": ("onnx", "onnx-weekly"),
    "onnxruntime": ("onnxruntime", "onnxruntime-gpu", "onnxruntime-openvino", "onnxruntime-directml"),
}


@cache
def installed(package: str) -> str | None:
    builds = (found for name in BUILDS.get(package, (package,)) for found in metadata.distributions(name=name))
    return next((build.version for build in builds), None)


def versions_of(packages: Iterable[str]) -> dict[str, str]:
    return {package: version for package in packages if (version := installed(package))}


def before(versions: Mapping[str, str], package: str, release: str) -> bool:
    return package in versions and Version(versions[package]).release < Version(release).release
