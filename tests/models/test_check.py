"""`check`: a user's own model down the routes."""

import json

import keras
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch import nn

import rnnconform
from commands import Project
from models.by_hand import module, onnx_port, saved, written
from rnnconform import InputError


def sequential(*, stateful=False):
    keras.utils.set_random_seed(0)
    lstm = keras.layers.LSTM(4, return_sequences=True, stateful=stateful)
    return keras.Sequential([keras.Input((None, 3), batch_size=2 if stateful else None), lstm, keras.layers.Dense(2)])


class Tagger(nn.Module):
    def __init__(self, *, batch_first=True):
        super().__init__()
        torch.manual_seed(0)
        self.rnn, self.head = nn.LSTM(3, 4, batch_first=batch_first), nn.Linear(4, 2)

    def forward(self, x):
        return self.head(self.rnn(x)[0])


class Streamer(Tagger):
    def forward(self, x, state):
        y, state = self.rnn(x, state)
        return {"scores": self.head(y), "state": state}


class Smoother(Tagger):
    """Each step sees the one before, which its states do not carry."""

    def forward(self, x, state):
        return self.rnn(x + nn.functional.pad(x, (0, 0, 1, 0))[:, :-1], state)


class Centred(Tagger):
    def forward(self, x):
        return super().forward(x - x.mean(0))


class Averaging(Tagger):
    """Tracing takes `len` for a constant."""

    def forward(self, x):
        return super().forward(x).sum(1) / len(x[0])


class Noisy(Tagger):
    def forward(self, x):
        return super().forward(x + torch.randn_like(x))


def verdicts(checked):
    return {row.route: row.verdict for row in checked.rows}


def failing(row):
    return [check.name for check in row.comparison.checks if check.findings]


def test_a_keras_model_survives_onnx_runtime_and_litert(tmp_path):
    model = sequential()
    checked = rnnconform.check(model, targets=["keras+ort", "keras+litert"], out=tmp_path)
    assert checked, checked
    assert list(verdicts(checked)) == ["original", "keras+ort", "keras+litert"]
    shown = {row.route: row.comparison.probes[0].compared for row in checked.rows}
    assert shown["keras+ort"] == ["1 to 33 rows and 1 to 301 steps"]
    assert shown["keras+litert"] == ["1 row and 1 to 301 steps"]
    session = onnxruntime.InferenceSession(tmp_path / "keras+ort/model.onnx")
    x = np.random.default_rng(0).standard_normal((7, 5, 3), np.float32)
    np.testing.assert_allclose(session.run(None, {session.get_inputs()[0].name: x})[0], model(x), atol=1e-5)


def test_the_onnx_export_of_a_stateful_model_loses_its_state(tmp_path):
    checked = rnnconform.check(sequential(stateful=True), targets="keras+ort", out=tmp_path)
    assert not checked
    assert verdicts(checked) == {"original": "pass", "keras+ort": "diverges"}
    assert failing(checked["keras+ort"]) == ["calls"]
    assert "deliberate limit keras-export-loses-state" in str(checked)
    assert not (tmp_path / "keras+ort").exists()


def test_a_length_that_tracing_froze_is_a_finding_unless_one_length_will_do():
    checked = rnnconform.check(Averaging(), targets="torchscript+ort")
    assert verdicts(checked) == {"original": "pass", "torchscript+ort": "diverges"}
    checked = rnnconform.check(Averaging(), torch.ones(2, 7, 3), targets="torchscript+ort", static=True)
    assert checked, checked
    assert "1 to 33 rows and 7 steps" in checked["torchscript+ort"].comparison.probes[0].compared


def test_nested_states_and_named_outputs_are_exported_flat_and_the_module_is_left_alone():
    model = Streamer().train()
    checked = rnnconform.check(model, targets=["torchscript+ort", "torch+jit"])
    assert checked, checked
    assert "chunks equal the whole" in checked["original"].comparison.probes[3].compared
    assert all(part.training for part in model.modules())


@pytest.mark.parametrize(
    ("kind", "probe", "code"), [(Smoother, "state", "chunks-differ"), (Centred, "rows", "rows-mixed")]
)
def test_the_original_is_held_to_its_own_laws(kind, probe, code):
    checked = rnnconform.check(kind(), targets="torch")
    assert checked.verdict == "diverges"
    assert failing(checked["original"]) == [probe]
    assert [finding.code for finding in checked["original"].comparison.findings] == [code]


def test_a_random_model_earns_no_pass():
    checked = rnnconform.check(Noisy(), targets="torch+jit")
    assert verdicts(checked) == {"original": "inconclusive", "torch+jit": "inconclusive"}


def test_quantised_routes_are_judged_within_their_noise_and_a_named_route_without_it_is_no_pass():
    checked = rnnconform.check(Tagger(), targets=["torch", "torchscript+ort", "torch+pt2"], quantize="dynamic")
    expected = {"original": "pass", "torch": "pass", "torchscript+ort": "pass", "torch+pt2": "unsupported"}
    assert verdicts(checked) == expected, checked
    assert checked["torch"].comparison.errors and checked["torchscript+ort"].comparison.errors
    assert checked.verdict == "inconclusive"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"targets": "keras+ort"}, "does not start from"),
        ({"targets": "nothing"}, "there is no target"),
        ({"quantize": "static"}, "choose dynamic"),
        ({"arithmetic": "half"}, "choose native or full"),
        ({"device": "tpu"}, "choose cpu or cuda"),
        ({"outputs": "absent", "targets": "torch"}, "--outputs absent"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        rnnconform.check(Tagger(), **options)


@pytest.fixture
def project(tmp_path):
    written(onnx_port(module()), tmp_path / "model.onnx")
    return Project(tmp_path)


def test_a_crash_costs_one_row_and_nothing_is_replaced_unasked(project):
    arguments = "check", "model.onnx", "-t", "onnx+onnxref", "--out", "out"
    first = project.command(*arguments)
    assert (first.status, first.verdicts["shapes", "onnx+onnxref"]) == (0, "pass"), first.text
    assert "[2/2] onnx+onnxref: pass" in first.text
    assert (first.folder / "onnx+onnxref/model.onnx").is_file()
    again = project.command(*arguments)
    assert (again.status, "--force" in again.text) == (2, True)

    project.sabotage("import os, onnx.reference\nonnx.reference.ReferenceEvaluator.run = lambda *_: os.abort()")
    crashed = project.command(*arguments, "--force", "--json")
    rows = json.loads(crashed.text[crashed.text.index("{") :])["routes"]
    assert (crashed.status, [row["verdict"] for row in rows]) == (1, ["pass", "error"])
    assert rows[1]["findings"][0]["code"] == "died"
    assert sorted(path.name for path in crashed.folder.iterdir()) == [
        "index.html",
        "junit.xml",
        "results.json",
        "summary.md",
    ]


def test_weights_alone_are_refused(project):
    saved(module(), project.folder / "weights.pt")
    refused = project.command("check", "weights.pt")
    assert (refused.status, "file.py:function" in refused.text) == (2, True)


def test_the_dynamo_exporter_keeps_any_length_when_it_is_used_again_in_this_process():
    for _ in range(2):
        checked = rnnconform.check(Tagger(), targets="torch+ort")
        assert checked, checked


class Remembering(Tagger):
    def __init__(self):
        super().__init__()
        self.state = torch.zeros(1, 1, 4), torch.zeros(1, 1, 4)

    def forward(self, x):
        y, self.state = self.rnn(x, self.state)
        return y


def test_a_state_in_an_attribute_is_no_fault_until_an_export_loses_it():
    checked = rnnconform.check(Remembering(), targets=["torchscript+ort"])
    assert verdicts(checked) == {"original": "pass", "torchscript+ort": "diverges"}
    assert failing(checked.rows[1]) == ["calls"]


def test_openvinos_own_converter_is_checked_in_full_arithmetic():
    pytest.importorskip("openvino")
    assert rnnconform.check(Tagger(), targets=["torch-ir+openvino"], arithmetic="full")


def test_a_batch_that_the_original_only_declares_is_not_held_against_a_route(tmp_path):
    example, axes = (torch.zeros(1, 5, 3),), {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch", 1: "time"}}}
    torch.onnx.export(Remembering(), example, tmp_path / "m.onnx", dynamo=False, **axes)
    graph = onnx.load(tmp_path / "m.onnx")
    (node,) = (node for node in graph.graph.node if node.op_type == "LSTM")
    graph.graph.initializer.append(onnx.numpy_helper.from_array(np.zeros((1, 1, 4), np.float32), "one row"))
    node.input[5:7] = ["one row"] * 2
    onnx.save(graph, tmp_path / "m.onnx")
    checked = rnnconform.check(tmp_path / "m.onnx", targets=["onnx+onnxref"])
    assert verdicts(checked) == {"original": "diverges", "onnx+onnxref": "pass"}
    assert checked.rows[1].comparison.probes[0].compared == ["1 row and 1 to 301 steps"]


class Packing(Tagger):
    def forward(self, x, lengths):
        packed = nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        return self.head(nn.utils.rnn.pad_packed_sequence(self.rnn(packed)[0], True, total_length=x.shape[1])[0])


def test_a_module_that_packs_is_exported_for_any_batch_and_a_known_refusal_is_quoted():
    checked = rnnconform.check(Packing(), targets=["torchscript+ort", "torch+pt2"])
    assert verdicts(checked) == {"original": "pass", "torchscript+ort": "pass", "torch+pt2": "error"}
    assert checked["torchscript+ort"].comparison.probes[0].compared == ["1 to 33 rows and 1 to 301 steps"]
    assert "known bug export-packed-sequence" in str(checked)
    assert "--static" not in str(checked)


@pytest.mark.slow
def test_a_runtime_that_hangs_costs_its_own_row(project):
    project.sabotage("import time, onnx.reference\nonnx.reference.ReferenceEvaluator.run = lambda *_: time.sleep(999)")
    hung = project.command("check", "model.onnx", "-t", "onnx+onnxref", "--timeout", "12")
    assert hung.status == 1
    assert "[1/2] original: pass" in hung.text
    assert "failed in onnxref: it hung" in hung.text
