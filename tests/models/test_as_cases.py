"""`cases`: a model's recurrent stacks as a case file."""

from pathlib import Path

import keras
import pytest
import torch
from keras import layers
from torch import nn

from commands import Project
from rnnconform.models.as_cases import case_file
from rnnconform.models.loading import load
from rnnconform.suite.loading import load_file


def cases_of(model, folder):
    path = folder / "model.rnn.yaml"
    path.write_text(case_file(load(model, to_run=True)), "utf-8")
    return [located.case for located in load_file(path, {})]


def masked(*stack):
    return keras.Sequential([keras.Input((None, 3)), layers.Masking(), *stack])


def test_a_module_keeps_its_settings(tmp_path):
    (case,) = cases_of(nn.LSTM(3, 6, 2, bias=False, bidirectional=True, proj_size=2).double(), tmp_path)
    assert (case.cell, case.features, case.layer_units, case.direction) == ("lstm", 3, (6, 6), "bidirectional")
    assert (case.bias, case.projection, case.dtype, case.batch_order) == (False, 2, "float64", "time_first")


def test_lengths_and_states_are_found_by_calling(tmp_path):
    class Packed(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn = nn.RNN(3, 4, nonlinearity="relu", batch_first=True)

        def forward(self, x, lengths, h):
            return self.rnn(nn.utils.rnn.pack_padded_sequence(x, lengths, True, False), h)[1]

    plain, padded = cases_of(Packed(), tmp_path)
    assert (plain.activation.name, plain.takes_state, plain.lengths, padded.padding) == ("relu", True, None, "post")
    assert min(padded.lengths) < padded.steps


def test_a_stack_of_unlike_layers_becomes_several_cases(tmp_path):
    both = layers.Bidirectional(layers.LSTM(2, return_sequences=True), "sum")
    model = keras.Sequential([keras.Input((None, 3)), both, layers.GRU(5, "softsign", reset_after=False)])
    lower, upper = cases_of(model, tmp_path)
    assert (lower.cell, lower.direction, lower.merge, lower.returns) == ("lstm", "bidirectional", "sum", "sequence")
    assert (upper.features, upper.units, upper.reset_after, upper.returns) == (2, 5, False, "last")
    assert upper.activation.name == "softsign"


class Text(nn.Module):
    def __init__(self, between):
        super().__init__()
        self.words, self.lower, self.between, self.upper = nn.Embedding(30, 3), nn.GRU(3, 4), between, nn.GRU(4, 2)

    def forward(self, tokens):
        return self.upper(self.between(self.lower(self.words(tokens))[0]))[0]


@pytest.mark.parametrize(
    ("block", "between"),
    [(nn.Identity(), None), (nn.LayerNorm(4), "layer_norm"), (nn.Sequential(nn.Linear(4, 4), nn.ReLU()), "dense")],
)
def test_an_embedding_and_a_block_are_found_by_calling(tmp_path, block, between):
    (case,) = cases_of(Text(block), tmp_path)
    assert (case.vocabulary, case.features, case.layer_units, case.between) == (30, 3, (4, 2), between)


def test_another_block_is_not_taken_for_one_of_those(tmp_path):
    lower, upper = cases_of(Text(nn.Softmax(dim=-1)), tmp_path)
    assert (lower.vocabulary, lower.layers, upper.vocabulary, upper.layers) == (30, 1, None, 1)


def test_a_keras_text_model_keeps_its_blocks_and_its_mask(tmp_path):
    stack = [layers.LSTM(4, return_sequences=True), layers.LayerNormalization(), layers.LSTM(2)]
    model = keras.Sequential([keras.Input((None,)), layers.Embedding(300, 3, mask_zero=True), *stack])
    plain, padded, _ = cases_of(model, tmp_path)
    assert (plain.vocabulary, plain.between, plain.layers, bool(padded.lengths)) == (300, "layer_norm", 2, True)
    assert plain.options.keras.tokens == "float32"


@pytest.mark.parametrize("name", ["a: [b]\n  - c #", "x\u2028y\x85\x1b[0m", "'\"é"])
def test_a_name_stays_text(tmp_path, name):
    weights = {f"{name}{copy}.{key}": one for copy in "12" for key, one in nn.GRU(3, 4).state_dict().items()}
    torch.save(weights | {name: torch.ones(2)}, tmp_path / "m.pt")
    assert [case.name for case in cases_of(tmp_path / "m.pt", tmp_path)] == [f"m.pt {name}1"]


def test_a_model_without_recurrent_layers_is_refused(command):
    torch.save(nn.Linear(2, 2).state_dict(), "m.pt")
    answer = command("cases", "m.pt")
    assert (answer.status, answer.out, "no recurrent layer" in answer.err) == (2, "", True)


@pytest.mark.skipif(keras.__version__ != "3.16.0", reason="other releases do not drop the mask")
def test_the_cases_show_the_models_known_bugs(command, tmp_path):
    models = {
        "stack": masked(layers.LSTM(2, return_sequences=True), layers.LSTM(2)),
        "apart": masked(layers.LSTM(2, return_sequences=True), layers.Dense(3), layers.GRU(2, name="top")),
        "single": masked(layers.GRU(2)),
        "stateful": keras.Sequential([keras.Input(batch_shape=(2, None, 3)), layers.GRU(2, stateful=True)]),
    }
    for name, model in models.items():
        model.save(f"{name}.keras")
        target = "keras+ort" if name == "stateful" else "keras"
        text = command("cases", f"{name}.keras").out.replace("    cell:", f"    targets: {target}\n    cell:")
        Path(f"{name}.rnn.yaml").write_text(text)
    outcome = Project(tmp_path).run(".", "-j", 1, "-k", "not start")
    shown = {
        (case.partition(".")[0], bug)
        for (case, _), result in outcome.results.items()
        for bug in ("keras-mask-dropped", "keras-export-loses-state")
        if bug in str(result)
    }
    dropped = {("stack", "keras-mask-dropped"), ("apart", "keras-mask-dropped")}
    assert (outcome.status, shown) == (1, {*dropped, ("stateful", "keras-export-loses-state")})
    assert {verdict for (case, _), verdict in outcome.verdicts.items() if case.startswith("single")} == {"pass"}


def test_published_models_give_valid_cases(published, tmp_path):
    (case,) = cases_of(published / "dtln" / "model_1.onnx", tmp_path)
    assert (case.cell, case.features, case.layer_units, case.takes_state) == ("lstm", 257, (128, 128), True)
