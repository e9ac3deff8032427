"""The commands as users run them, each in a process of its own, and the how-to."""

import json
import re
import subprocess
import sys

import keras
import pytest

from commands import ROOT, Project
from models.by_hand import module, onnx_port, saved, written


@pytest.fixture
def project(tmp_path):
    saved(module(), tmp_path / "model.pt")
    written(onnx_port(module()), tmp_path / "port.onnx")
    return Project(tmp_path)


@pytest.mark.slow
def test_no_framework_is_heard_on_the_terminal(project):
    converted = project.command("convert", "model.pt", "port.keras")
    assert (converted.status, converted.text.startswith("wrote port.keras")) == (0, True)
    assert json.loads(project.command("compare", "model.pt", "port.onnx", "--json").text)["verdict"] == "pass"


def test_a_crash_of_a_framework_leaves_no_traceback_and_no_file(project):
    project.sabotage("import os, onnxruntime\nonnxruntime.InferenceSession.run = lambda *_: os.abort()")
    for arguments in (["convert", "model.pt", "new.onnx"], ["compare", "model.pt", "port.onnx"]):
        outcome = project.command(*arguments)
        assert (outcome.status, "died" in outcome.text, "Traceback" in outcome.text) == (1, True, False)
    assert not list(project.folder.glob("*new.onnx"))


def test_a_missing_extra_is_named_and_checkpoints_need_none(project):
    project.write("site/sitecustomize.py", "import sys; sys.modules.update(onnx=None, torch=None, keras=None)")
    project.environment["PYTHONPATH"] = str(project.folder / "site")
    assert project.command("inspect", "model.pt").status == 0
    for arguments, extra in ((["inspect", "port.onnx"], "[onnx]"), (["convert", "model.pt", "m.keras"], "[keras]")):
        outcome = project.command(*arguments)
        assert (outcome.status, extra in outcome.text) == (2, True)


def test_reading_a_keras_or_pytorch_file_imports_no_framework(project):
    keras.Sequential([keras.Input((None, 3)), keras.layers.GRU(2)]).save(project.folder / "model.keras")
    code = (
        "import sys, rnnconform; assert rnnconform.read('model.pt') and rnnconform.read('model.keras');"
        "assert not {'torch', 'keras', 'tensorflow', 'onnx', 'onnxruntime'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=project.folder)


def test_importing_the_package_imports_nothing_heavy():
    code = "import sys, rnnconform; assert not {'numpy', 'h5py', 'pydantic'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", ["porting.md", "compare.md", "check.md", "api.md", "recordings.md"])
def test_the_docs_run_and_show_what_is_printed(command, page):
    """Python blocks run in turn. In a console block, each shown line must be printed, but for its figures."""
    scope = {"__name__": "how_to"}
    blocks = re.findall(r"```(python|console)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert len(blocks) > 1
    for language, text in blocks:
        if language == "python":
            exec(text, scope)
            continue
        for line, shown in re.findall(r"^\$ rnnconform (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
            answer = command(*line.split())
            printed = without_figures(answer.out + answer.err)
            assert all(one.removesuffix("...") in printed for one in without_figures(shown).split("\n")), answer
    for test in [value for name, value in scope.items() if name.startswith("test_")]:
        test()


def without_figures(text):
    return re.sub(r"(?<=up to )[\d.]+", "N", text)
