"""Users' PyTorch models."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rnnconform.backends import Framework, Saver, WeightSetter
from rnnconform.backends.torch.files.checkpoint import PICKLED, SCRIPT, read_archive, read_old
from rnnconform.backends.torch.files.state_dict import read_state_dict
from rnnconform.backends.torch.files.tensors import read_safetensors, read_span
from rnnconform.backends.torch.files.unpickling import WAY_OUT, NeedsCode
from rnnconform.backends.torch.releases import NO_TORCHSCRIPT, lacks_torchscript
from rnnconform.results.contents import AS_FUNCTION, NEEDS_TRUST, Contents, not_opened, refused
from rnnconform.results.errors import InputError
from rnnconform.results.runnable import CannotRun
from rnnconform.targets.versions import versions_of

# The pickled number that the old serialisation starts with.
_OLD_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")
EXPORTED = "torch.export archive"
_STEPS = {EXPORTED: ("pt2-export", "pt2"), SCRIPT: ("jit-save", "jit"), PICKLED: ("torch",)}


class TorchFramework(Framework):
    title, extra, package = "PyTorch", "torch", "torch"
    files = "torch.save, TorchScript, .pt2, .safetensors"
    base_class = model_class = "torch.nn.Module"
    other_classes = ("torch.export.ExportedProgram",)
    suffixes = (".pt", ".pth")

    def recognises(self, path: Path, start: bytes, members: Sequence[str]) -> bool:
        is_pickle = start.startswith(b"\x80") and len(start) > 15
        is_archive = _is_exported(members) or any(name.split("/")[1:] == ["data.pkl"] for name in members)
        return is_pickle or is_archive or _is_safetensors(start)

    def read_file(self, path: Path, *, to_run: bool, trust: bool = False) -> Contents:
        start = read_span(path, 0, 64)
        if _is_safetensors(start):
            return read_state_dict(str(path), "safetensors", read_safetensors(path), {})
        members = []
        if start.startswith(b"PK"):
            with zipfile.ZipFile(path) as archive:
                members = archive.namelist()
        elif _OLD_MAGIC not in start:
            raise InputError(f"it is a plain pickle, which could be read only by running its code; {WAY_OUT}")
        if _is_exported(members):
            stored = not_opened(str(path), EXPORTED, f"it is a program, and {NEEDS_TRUST}")
        else:
            try:
                stored = read_archive(path) if members else read_old(path)
            except NeedsCode as error:
                if not trust:
                    raise InputError(f"{error}; pass --trust if it is a whole module, or {WAY_OUT}") from None
                stored = not_opened(str(path), PICKLED, str(error))
        return self._loaded(path, stored) if trust and stored.why_not_run else stored

    def _loaded(self, path: Path, stored: Contents) -> Contents:
        with self.importing():
            from rnnconform.backends.torch import live, programs
        if stored.format == SCRIPT and lacks_torchscript(versions_of(["torch"])):
            return replace(stored, why_not_run=f"{NO_TORCHSCRIPT}; use an earlier release")
        loaders = {EXPORTED: programs.load_exported, SCRIPT: programs.load_script, PICKLED: programs.load_pickled}
        try:
            model = loaders[stored.format](path)
        except CannotRun as refusal:
            if stored.format == PICKLED:  # its class may be out of reach, which is no fault of the file
                return replace(stored, why_not_run=f"it does not load ({refusal}); {AS_FUNCTION}")
            return refused(stored, refusal)
        contents = live.read(model)
        provenance = replace(contents.provenance, steps=_STEPS[stored.format])
        return replace(contents, name=str(path), format=stored.format, provenance=provenance)

    def read_object(self, model: Any) -> Contents:
        from rnnconform.backends.torch import live

        return live.read(model)

    def setter(self) -> WeightSetter:
        from rnnconform.backends.torch import live

        return live

    def saver(self) -> Saver:
        with self.importing():
            from rnnconform.backends.torch import saving
        return saving


def _is_exported(members: Sequence[str]) -> bool:
    return any(name.rpartition("/")[2] in ("archive_format", "serialized_exported_program.json") for name in members)


def _is_safetensors(start: bytes) -> bool:
    """The length of its header in eight bytes, then JSON."""
    return start[4:9] == bytes(4) + b"{"


FRAMEWORK = TorchFramework()
