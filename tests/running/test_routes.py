"""Adding a runtime or a route, and which step of a route is blamed."""

import shutil
import subprocess
import sys

import pytest

from commands import ROOT

ONE_FILE = """
    from rnnconform.targets.runtime import Conventions, Runtime

    SCALE = {scale}


    def scaled(outputs):
        return [output * SCALE for output in outputs]


    def load(graph, device, optimize):
        from onnx.reference import ReferenceEvaluator

        evaluator = ReferenceEvaluator(graph)
        return lambda inputs: scaled(evaluator.run(None, inputs))


    runtime = Runtime(packages=("onnx",), load=load)
"""
# A module, traced and saved, that loses its second biases on the way.
ONE_FOLDER = """
    from rnnconform.backends.torch.steps import TORCH, example
    from rnnconform.targets.route import Route
    from rnnconform.targets.source import Caller
    from rnnconform.targets.steps import HANDED_ON, Converter, Format, Loader


    class Traced(Format):
        title, files = "a traced module", ("model.pt",)


    TRACED = Traced()


    class Trace(Converter):
        name, title, packages, supports, gives = "trace", "tracing", ("torch",), HANDED_ON, TRACED

        def write(self, export):
            lose = ["for name, values in model.state_dict().items():", "    values *= 'bias_hh' not in name"]
            return [*lose, *example(export), f"torch.jit.trace(model, example).save({TRACED.path})"]


    class Calling(Caller):
        def load(self):
            return [f"loaded = torch.jit.load({TRACED.path})"]

        def call(self, arguments, outputs):
            return [f"{outputs} = [y.detach() for y in loaded(*map(torch.tensor, [{', '.join(arguments)}]))]"]


    class Load(Loader):
        name, title, packages, supports, takes = "trial", "loading", ("torch",), HANDED_ON, TRACED
        imports = ("import torch",)

        def caller(self, recipe, wiring):
            return Calling(recipe, wiring)


    ROUTES, LOADERS = [Route("torch", TORCH, (Trace(),))], [Load()]
"""
ORT_IS_OFF = """
    import onnxruntime
    run = onnxruntime.InferenceSession.run
    onnxruntime.InferenceSession.run = lambda *arguments: [y * 1.01 for y in run(*arguments)]
"""


@pytest.fixture
def checkout(project):
    """The project runs a copy of the package, to which a test adds."""
    shutil.copytree(ROOT / "harness", project.folder / "harness")
    shutil.copytree(ROOT / "cases", project.folder / "cases")
    project.environment["PYTHONPATH"] = str(project.folder / "harness")
    return project


def script_of(project, target):
    outcome = project.command("shrink", "my.rnn.yaml", "-k", "a", "-t", target, "--out", "out")
    assert (outcome.status, "shows the failure" in outcome.text) == (0, True), outcome.text
    script = (outcome.folder / "repro.py").read_text()
    assert "rnnconform" not in script
    return script


def test_a_new_runtime_is_one_file_and_gets_scripts(checkout):
    checkout.cases("name: a, cell: gru, features: 1, units: 1, batch: 1, steps: 1")
    checkout.write("harness/rnnconform/backends/trial.py", ONE_FILE.format(scale=1))
    assert "keras+trial" in checkout.command("targets").text
    assert checkout.run("my.rnn.yaml", "-t", "onnx+trial", out="right").status == 0
    checkout.write("harness/rnnconform/backends/trial.py", ONE_FILE.format(scale=1.5))
    mended = script_of(checkout, "onnx+trial").replace("SCALE = 1.5", "SCALE = 1")
    subprocess.run([sys.executable, "-c", mended], env={"TMPDIR": str(checkout.folder)}, check=True)


@pytest.mark.slow
def test_a_new_export_route_is_one_folder_and_gets_scripts(checkout):
    tiny = "cell: lstm, features: 1, units: 1, batch: 1, steps: 1"
    checkout.cases(f"name: a, {tiny}", f"name: plain, {tiny}, bias: false")
    checkout.write("harness/rnnconform/backends/trial/__init__.py", "")
    checkout.write("harness/rnnconform/backends/trial/steps.py", ONE_FOLDER)
    assert checkout.command("export", "my.rnn.yaml", "-t", "torch+trial", "--out", "saved").status == 0
    results = checkout.run("my.rnn.yaml", "-t", "torch+trial", "--exports", "saved", out="run").results
    assert results["plain", "torch+trial"]["verdict"] == "pass"
    assert results["a", "torch+trial"]["findings"][0]["causes"] == ["second_bias_dropped"]
    assert "torch.jit.trace" in script_of(checkout, "torch+trial")


IN_FLOAT16 = """
    import numpy as np
    from rnnconform.targets.runtime import Conventions, Runtime


    def load(graph, device, optimize):
        import onnxruntime

        session = onnxruntime.InferenceSession(graph)

        def run(inputs):
            output, *states = (y.astype(np.float16) for y in session.run(None, inputs))
            if "lengths" in inputs:
                output[np.arange(output.shape[1]) >= inputs["lengths"][:, None]] = 7
            return [output, *states]

        return run


    runtime = Runtime(packages=("onnxruntime",), load=load, conventions=lambda case: Conventions({declared}))
"""


@pytest.mark.parametrize(
    ("declared", "verdicts"),
    [
        ("", ["diverges", "diverges"]),
        ("computes_in='float16'", ["pass", "diverges"]),
        ("('Sevens.',), (7.0,), computes_in='float16'", ["pass", "pass"]),
    ],
)
def test_every_convention_of_a_runtime_counts(checkout, declared, verdicts):
    checkout.cases("name: whole, cell: gru", "name: padded, cell: gru, lengths: [6, 2, 3]")
    checkout.write("harness/rnnconform/backends/trial.py", IN_FLOAT16.format(declared=declared))
    assert list(checkout.run("my.rnn.yaml", "-t", "onnx+trial", "-j", 1).verdicts.values()) == verdicts


SLIGHTLY_OFF = """
    from rnnconform.targets.runtime import Arithmetic, Runtime


    def load(graph, device, optimize):
        import onnxruntime

        session = onnxruntime.InferenceSession(graph)
        return lambda inputs: [y + {error} for y in session.run(None, inputs)]


    runtime = Runtime(packages=("onnxruntime",), load=load, {declared})
"""


@pytest.mark.parametrize(
    ("declared", "verdict", "arithmetic"),
    [("", "diverges", "generic"), ("arithmetic=lambda *_: Arithmetic('rough', 300, 300)", "pass", "rough")],
)
def test_a_runtime_is_judged_in_the_arithmetic_that_it_declares(checkout, declared, verdict, arithmetic):
    checkout.cases("name: a, cell: rnn")
    checkout.write("harness/rnnconform/backends/trial.py", SLIGHTLY_OFF.format(error=1e-5, declared=declared))
    outcome = checkout.run("my.rnn.yaml", "-t", "onnx+trial", "-j", 1)
    (result,) = outcome.results.values()
    assert (result["verdict"], result["arithmetic"]) == (verdict, arithmetic)
    assert ("arithmetic: generic" in outcome.text) == (verdict == "diverges")


def test_a_script_shows_an_error_that_only_the_root_mean_square_has(checkout):
    checkout.cases("name: a, cell: rnn, features: 1, units: 2, batch: 2, steps: 3")
    checkout.write("harness/rnnconform/backends/trial.py", SLIGHTLY_OFF.format(error=9e-7, declared=""))
    assert "in root mean square" in script_of(checkout, "onnx+trial")


@pytest.mark.parametrize(
    ("broken", "step", "heading"),
    [
        (ORT_IS_OFF, "ort", "(onnxruntime "),
        (
            """
            import torch
            export = torch.onnx.export

            def scaling(model, *arguments, **options):
                next(model.parameters()).data *= 1.01
                return export(model, *arguments, **options)

            torch.onnx.export = scaling
            """,
            "torchscript",
            "(torch ",
        ),
        (
            """
            import torch
            forward = torch.nn.GRU.forward
            torch.nn.GRU.forward = lambda self, x: forward(self, 1.01 * x)
            """,
            "torch",
            "(torch ",
        ),
    ],
    ids=["loader", "converter", "builder"],
)
@pytest.mark.slow
def test_wrong_numbers_are_laid_at_the_step_that_made_them(project, broken, step, heading):
    project.cases("name: a, cell: gru")
    project.sabotage(broken)
    outcome = project.run("my.rnn.yaml", "-t", "torchscript+ort")
    assert {
        one["blame"] for one in outcome.results["a", "torchscript+ort"]["findings"] if one["kind"] == "numeric"
    } == {step}
    assert f"DIVERGES a on torchscript+ort {heading}" in outcome.text


@pytest.mark.parametrize("mishap", ["raise MemoryError", "os.kill(os.getpid(), 9)"])
def test_a_reference_that_runs_out_of_memory_is_not_the_targets_error(project, mishap):
    project.cases("name: a, cell: gru")
    project.sabotage(f"""
        import os
        from rnnconform.reference import arithmetic

        def product(*arguments):
            {mishap}

        arithmetic.Noisy.product = product
    """)
    outcome = project.run("my.rnn.yaml", "-t", "onnx+ort")
    assert (outcome.status, *outcome.verdicts.values()) == (3, "inconclusive")


def test_onnx_runtimes_telemetry_is_off_before_a_worker_imports_anything(project):
    project.cases("name: a, cell: gru")
    project.environment["ORT_DISABLE_TELEMETRY"] = "0"
    project.sabotage("import os; open('seen', 'w').write(os.environ['ORT_DISABLE_TELEMETRY'])")
    assert project.run("my.rnn.yaml", "-t", "onnx+ort").status == 0
    assert (project.folder / "seen").read_text() == "1"


def test_workers_leave_no_scratch_file(project):
    project.cases("name: a, cell: gru", "name: aborts, cell: gru, steps: 0")
    project.environment["TMPDIR"] = str(scratch := project.folder / "scratch")
    scratch.mkdir()
    assert project.run("my.rnn.yaml", "-t", "onnx+ort").verdicts["a", "onnx+ort"] == "pass"
    assert not list(scratch.rglob("rnnconform-*"))
