"""From a case file to a verdict, on the real frameworks."""

import shlex
import subprocess
import sys

import pytest

from commands import ROOT

SIX = {"torch", "keras", "keras+ort", "torch+ort", "torchscript+ort", "onnx+ort"}
MATRIX = """
    cases:
      - name: mine
        layers: 2
        steps: 4
        seed: 11
        initial_state: random
        matrix:
          cell: [lstm, gru, rnn]
          direction: [forward, bidirectional]
          batch_order: [batch_first, time_first]
"""


@pytest.mark.slow
def test_a_matrix_passes_by_the_command_and_by_pytest_alike(project):
    project.write("my.rnn.yaml", MATRIX)
    command = project.run("my.rnn.yaml", out="command")
    assert (command.status, list(command.verdicts.values())) == (0, ["pass"] * 72)
    assert {target for _, target in command.verdicts} == SIX
    assert len(command.text.splitlines()) < 15, "a framework's log reached the terminal"
    assert "command/index.html" in command.text
    assert {"torch", "keras", "onnxruntime"} <= command.record["environments"][0]["versions"].keys()

    plugin = project.pytest("my.rnn.yaml", "--rnn-report", "out")
    assert "72 passed" in plugin.text
    assert plugin.verdicts == command.verdicts


def test_a_wrong_expectation_is_a_finding_that_can_be_run_again(project):
    project.cases(
        'name: "it\'s <b>[x]", cell: lstm, expect: {shapes: {output: [6, 3, 4]}}',
        "name: count, cell: lstm, expect: {params: {onnx: 160}}",
        "name: layer, cell: lstm, expect: {layers: [{params: {onnx: 1}}]}",
        "name: loop, cell: lstm, expect: {fused: false}",
        "name: raises, cell: lstm, expect: {error: {match: boom}}",
    )
    outcome = project.run("my.rnn.yaml", "-t", "onnx+ort")
    assert outcome.status == 1
    kinds = [[finding["kind"] for finding in result["findings"]] for result in outcome.results.values()]
    assert kinds == [["shape"], ["params"], ["params"], ["export"], ["crash"]]
    # 4 gates × 4 units × (5 features + 4 units + 2 biases, or 1)
    assert outcome.results["count", "onnx+ort"]["params"] == {"stored": 176, "expected": 176, "effective": 160}
    again = shlex.split(outcome.results["it's <b>[x]", "onnx+ort"]["again"])
    assert project.run(*again[2:]).verdicts == {("it's <b>[x]", "onnx+ort"): "diverges"}


# Each fault is planted in the real nn.LSTM, and picked by the width of the input.
BROKEN_LSTM = """
    import copy, torch
    forward = torch.nn.LSTM.forward

    def broken(self, x, state=None):
        fault, self = self.input_size, copy.deepcopy(self) if self.input_size < 4 else self
        if fault == 1:
            self.weight_hh_l0.data = self.weight_hh_l0.data.roll(self.hidden_size, 0)
        if fault == 2:
            self.bias_hh_l0.data.zero_()
        if fault == 3:
            for weight in self.parameters():
                weight.data = weight.data.half().float()
        if fault == 10:
            self.weight_hh_l0.register_hook(lambda gradient: gradient * 1.001)
        if fault == 11:
            self.dropout = 0
        y, (h, c) = forward(self, x, state)
        if fault == 4:
            c = c + 1e-4
        if fault == 5:
            y = y * 1.0001
        if fault == 6:
            y = y.clone()
            y[:, 257:-1] += 1e-4
        if fault == 7:
            y = y.transpose(0, 1)
        if fault == 8:
            y = y * float("nan")
        if fault == 9 and x.shape[1] > 100:
            rest, (h, c) = forward(self, x[:, 100:])
            y = torch.cat([y[:, :100], rest], 1)
        return y, (h, c)

    torch.nn.LSTM.forward = broken
"""
PLANTED = {
    "gates": ("features: 1", "numeric", "h.0"),
    "bias": ("features: 2", "numeric", "h.0"),
    "half": ("features: 3", "numeric", "h.0"),
    "cell": ("features: 4", "numeric", "c.0"),
    "scaled": ("features: 5", "numeric", "output"),
    "late": ("features: 6, steps: 300", "numeric", "output"),
    "axes": ("features: 7", "shape", "output"),
    "nan": ("features: 8", "numeric", "output"),
    "chaos": ("features: 9, units: 48, steps: 200, weight_scale: 20, scale: 0.1", "numeric", "h.0"),
    "gradient": ("features: 10, checks: gradients, targets: torch", "gradient", "recurrent.0"),
    "dropout": ("features: 11, layers: 2, dropout: 0.5", "identity", "h.1"),
}


def test_the_comparator_can_fail_with_a_cold_and_a_warm_cache(project):
    project.cases(*(f"name: {name}, cell: lstm, {fields}" for name, (fields, _, _) in PLANTED.items()))
    project.sabotage(BROKEN_LSTM)
    for _ in ("cold", "warm"):
        outcome = project.run("my.rnn.yaml", "-t", "torch", "-t", "onnx+ort")
        assert outcome.status == 1
        for name, (_, kind, tensor) in PLANTED.items():
            result = outcome.results[name, "torch"]
            assert result["verdict"] == "diverges", name
            assert (result["findings"][0]["kind"], result["findings"][0]["tensor"]) == (kind, tensor), name
        assert {verdict for (_, target), verdict in outcome.verdicts.items() if target != "torch"} == {"pass"}
    assert outcome.results["late", "torch"]["findings"][0]["step"] == 257
    assert "tamed" in outcome.results["chaos", "torch"]["findings"][0]["message"]
    assert [finding["kind"] for finding in outcome.results["scaled", "torch"]["findings"]] == ["numeric", "identity"]


def test_a_cached_export_is_run_and_judged_again(project):
    project.cases("name: a, cell: gru")
    assert project.run("my.rnn.yaml", "-t", "torchscript+ort").status == 0
    project.sabotage("""
        import onnxruntime
        sys.modules["torch"] = None
        run = onnxruntime.InferenceSession.run
        onnxruntime.InferenceSession.run = lambda *arguments: [y * 1.0001 for y in run(*arguments)]
    """)
    assert project.run("my.rnn.yaml", "-t", "torchscript+ort").verdicts == {("a", "torchscript+ort"): "diverges"}
    assert project.run("my.rnn.yaml", "-t", "torchscript+ort", "--no-cache").verdicts == {
        ("a", "torchscript+ort"): "error"
    }


def test_what_cannot_be_judged_is_never_a_pass(project):
    project.cases(
        "name: faint, cell: lstm, bias: false, scale: 1e-7",
        "name: chaotic, cell: rnn, units: 32, steps: 200, weight_scale: 8",
        "name: peepholes, cell: lstm, peepholes: true",
    )
    outcome = project.run("my.rnn.yaml", "-t", "torchscript+ort")
    assert (outcome.status, list(outcome.verdicts.values())) == (3, ["inconclusive", "inconclusive", "unsupported"])
    assert all(result["reason"] for result in outcome.results.values())


def test_a_tolerance_of_ones_own(project):
    project.cases("name: a, cell: gru, matrix: {tolerance.atol: [1e-12, 1e-3]}")
    assert list(project.run("my.rnn.yaml", "-t", "onnx+ort").verdicts.values()) == ["diverges", "pass"]


@pytest.mark.slow
def test_the_other_backends_and_runtimes(project):
    project.cases("name: a, cell: lstm, layers: 2, direction: bidirectional", "name: b, cell: gru, checks: gradients")
    outcome = project.run("my.rnn.yaml", "-t", "keras-jax", "-t", "keras-torch", "-t", "torchscript+onnxref")
    assert list(outcome.verdicts.values()) == ["pass"] * 5 + ["unsupported"]


def test_another_package_adds_a_runtime(project):
    example = ROOT / "examples" / "ort-unoptimised"
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", project.folder], cwd=example, check=True
    )
    project.environment["PYTHONPATH"] = str(next(project.folder.glob("*.whl")))
    project.cases("name: a, cell: gru")
    assert "keras+ortplain" in project.command("targets").text
    assert project.run("my.rnn.yaml", "-t", "onnx+ortplain").verdicts == {("a", "onnx+ortplain"): "pass"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.yaml"], "missing.yaml: cannot be read"),
        (["my.rnn.yaml", "-t", "troch"], "did you mean 'torch'"),
        (["my.rnn.yaml", "--shard", "3/2"], "I from 1 to N"),
        (["my.rnn.yaml", "--exports", "."], "manifest.json"),
        (["my.rnn.yaml", "--device", "cuda", "-t", "onnx+ort", "-t", "torch"], "sees no GPU"),
    ],
)
def test_bad_usage_exits_2_and_writes_nothing(project, arguments, words):
    project.cases("name: a, cell: gru")
    project.environment["CUDA_VISIBLE_DEVICES"] = ""
    outcome = project.run(*arguments)
    assert (outcome.status, words in outcome.text, "Traceback" in outcome.text) == (2, True, False), outcome.text
    assert not outcome.folder.exists()


@pytest.mark.parametrize(
    "arguments", [["--help"], ["list"], ["targets"], ["schema"], ["run", "-k", "one-layer", "-t", "onnx+ort"]]
)
def test_the_command_itself_loads_no_framework(project, arguments):
    project.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    outcome = project.command(*arguments)
    imported = {line.split("|")[-1].strip() for line in outcome.text.splitlines() if line.startswith("import time")}
    assert outcome.status == 0 and "typer" in imported
    assert not imported & {"torch", "keras", "tensorflow", "jax", "onnx", "onnxruntime"}
