"""`rnnconform shrink`, as a user runs it."""

import ast
import subprocess
import sys

import pytest

from commands import Project
from rnnconform.suite.loading import load
from rnnconform.targets.versions import installed

PASSES = "name: fine, cell: gru"
ABORTS = "name: empty, cell: gru, steps: 0, layers: 2"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def shrink(project, *arguments, target="onnx+ort", file="my.rnn.yaml"):
    return project.command("shrink", *filter(None, [file]), "-t", target, "--out", "out", *arguments)


def shrunk(outcome):
    (written,) = load([outcome.folder / "shrunk.rnn.yaml"])
    return written.case


def run_script(outcome, environment=None):
    command = [sys.executable, outcome.folder / "repro.py"]
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=False)


def break_everywhere(project, source):
    """In the workers and in the script, as a faulty release would be."""
    project.write("site/sitecustomize.py", source)
    project.environment["PYTHONPATH"] = str(project.folder / "site")


@pytest.mark.skipif(installed("keras") != "3.16.0", reason="the bug is in Keras 3.16.0")
@pytest.mark.slow
def test_a_masked_gru_shrinks_to_two_layers_and_two_steps(project):
    project.cases("name: masked, cell: gru, layers: 4, steps: 30, lengths: [30, 17, 5]")
    outcome = shrink(project, target="keras")
    case, script = shrunk(outcome), (outcome.folder / "repro.py").read_text()
    assert (outcome.status, case.layers, case.steps, case.lengths, case.units) == (0, 2, 2, (1,), 1)
    assert "the mask is ignored" in outcome.text
    assert "was run, and shows the failure" in outcome.text
    imports = [node.names[0].name for node in ast.walk(ast.parse(script)) if isinstance(node, ast.Import)]
    assert (imports, "rnnconform" in script, len(script.splitlines()) <= 60) == (["os", "keras", "numpy"], False, True)


WIDE_KERNEL_IS_OFF = """
    import onnxruntime
    run = onnxruntime.InferenceSession.run

    def off(self, names, inputs):
        output, *states = run(self, names, inputs)
        return [output + 0.01 * (output.shape[-1] >= 11), *states]

    onnxruntime.InferenceSession.run = off
"""


def test_a_script_fails_with_the_bug_and_passes_without_it(project):
    name = r'name: "a\"\"\"\nraise SystemExit(7) #"'
    project.cases(f"{name}, cell: lstm, units: 40, layers: 2, initial_state: random")
    break_everywhere(project, WIDE_KERNEL_IS_OFF)
    outcome = shrink(project)
    case = shrunk(outcome)
    assert (outcome.status, case.units, case.layers, case.name) == (0, 11, 1, 'a"""\nraise SystemExit(7) #')
    assert project.run("out/shrunk.rnn.yaml", out="again").status == 1
    assert "AssertionError" in run_script(outcome, project.environment).stderr
    assert run_script(outcome).returncode == 0


def test_a_script_that_does_not_reproduce_is_owned_up_to(project):
    project.cases("name: a, cell: rnn, units: 11, features: 1, batch: 1, steps: 1")
    project.sabotage(WIDE_KERNEL_IS_OFF)
    outcome = shrink(project)
    assert (outcome.status, "does NOT reproduce the failure: it exits 0" in outcome.text) == (1, True)


def test_a_known_result_of_the_built_in_suite_shrinks(project):
    outcome = shrink(project, "-k", "clip[cell:gru][direction:bidirectional]", target="onnx+onnxref", file=None)
    case = shrunk(outcome)
    assert (outcome.status, case.clip, case.direction, case.initial_state) == (0, 0.4, "forward", "zeros")


def test_an_abort_is_shown_and_only_untouched_files_are_replaced(project):
    project.cases("name: a, cell: rnn, features: 1, units: 1, batch: 1, steps: 2")
    break_everywhere(
        project,
        """
        import os, onnxruntime
        onnxruntime.InferenceSession.run = lambda self, names, inputs: os.abort()
        """,
    )
    outcome = shrink(project)
    assert (outcome.status, shrunk(outcome).steps, run_script(outcome, project.environment).returncode) == (0, 1, -6)

    # This failure has no script, so the last one's must go.
    del project.environment["PYTHONPATH"]
    project.cases("name: a, cell: rnn, bias: false, expect: {shapes: {output: [3, 6, 5]}}")
    outcome = shrink(project)
    assert (outcome.status, "the case's own `expect`" in outcome.text) == (1, True)
    assert ([path.name for path in outcome.folder.iterdir()], shrunk(outcome).bias) == (["shrunk.rnn.yaml"], True)

    edited = project.write("out/shrunk.rnn.yaml", (outcome.folder / "shrunk.rnn.yaml").read_text() + "# mine\n")
    assert (shrink(project).status, edited.read_text().endswith("# mine\n")) == (2, True)


def test_a_users_script_is_left_alone(project):
    project.cases(ABORTS)
    mine = project.write("out/repro.py", "mine")
    outcome = shrink(project)
    assert (outcome.status, mine.read_text(), list(outcome.folder.iterdir())) == (2, "mine", [mine])
    assert "will not replace your repro.py" in outcome.text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-k", "fine"], "fine passes on onnx+ort"),
        (["-k", "narrow"], "ONNX has no projection"),
        (["-k", "nothing"], "matches no case"),
        (["-k", "fine or empty"], "matches 2 cases"),
        (["-k", "empty", "-t", "onnx+onnxref"], "takes one target"),
        (["-k", "empty", "--out", "my.rnn.yaml/out"], "not a folder"),
    ],
)
def test_bad_input_writes_nothing(project, arguments, words):
    project.cases(PASSES, ABORTS, "name: narrow, cell: lstm, projection: 2")
    outcome = shrink(project, *arguments)
    assert (outcome.status, words in outcome.text, outcome.folder.exists()) == (2, True, False), outcome.text
