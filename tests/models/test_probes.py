"""Each probe against a port that only it can catch; and what a finding says of the cause, the place and the blame."""

import copy

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

from models.graphs import LSTM, NEW_STATES, PLAIN, STATES, X, Y, graph
from rnnconform import assert_equivalent

PROBES = ["shapes", "range", "calls", "state", "padding", "rows"]
LENGTHS = f"{X}, int32[batch] lengths"


def compared(original, port, *inputs):
    try:
        return assert_equivalent(original, port, *inputs)
    except AssertionError as error:
        return error.comparison


def failed(comparison):
    return [row.name for row in comparison.probes if row.verdict != "pass"]


def failed_in(answer):
    return [row["name"] for row in answer.json["probes"] if row["verdict"] != "pass"]


def same(x):
    return x


class Net(nn.Module):
    """Every one has the same weights. The functions are applied before, between and after the recurrent layers."""

    def __init__(self, before=same, between=same, after=same):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.second = nn.LSTM(3, 4, batch_first=True), nn.GRU(4, 5, batch_first=True)
        self.head = nn.Linear(5, 2)
        self.before, self.between, self.after = before, between, after

    def forward(self, x):
        return self.after(self.head(self.second(self.between(self.first(self.before(x))[0]))[0]))


class Remembering(Net):
    state = None

    def forward(self, x):
        y, self.state = self.first(x, self.state)
        return self.head(self.second(y)[0])


def test_a_port_that_computes_the_same_in_another_way_passes_all_six():
    comparison = assert_equivalent(Net(between=torch.sigmoid), Net(between=lambda y: 0.5 + torch.tanh(y / 2) / 2))
    assert [(row.name, row.verdict, bool(row.compared)) for row in comparison.probes] == [
        (name, "pass", True) for name in PROBES
    ]


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda y: y.squeeze(1), id="one step"),
        pytest.param(lambda y: y * (torch.arange(len(y)) < 32)[:, None, None], id="many rows"),
    ],
)
def test_only_shapes_catches_a_port_that_is_wrong_at_some_size(change):
    assert failed(compared(Net(), Net(after=change))) == ["shapes"]


def test_a_port_that_is_wrong_only_late_in_a_long_run_is_told_from_which_step():
    comparison = compared(Net(), Net(after=lambda y: y * (torch.arange(y.shape[1]) < 256)[:, None]))
    assert (failed(comparison)[0], comparison.findings[0].step) == ("shapes", 256)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda x: x.clamp(-50, 50), id="large"),
        pytest.param(lambda x: x * (x.abs().max() > 0.05), id="small"),
    ],
)
def test_only_range_catches_a_port_that_is_wrong_at_some_magnitude(change):
    assert failed(compared(Net(), Net(before=change))) == ["range"]


def test_only_range_catches_one_wrong_token_among_thousands():
    torch.manual_seed(0)
    original = Net(before=nn.Embedding(20_000, 3))
    port = copy.deepcopy(original)
    assert_equivalent(original, port)
    port.before.weight.data[12_345] += 1
    assert failed(compared(original, port)) == ["range"]


def test_only_calls_catches_a_state_that_one_keeps_and_the_other_does_not():
    assert_equivalent(Remembering(), Remembering())
    lost, kept = compared(Remembering(), Net()), compared(Net(), Remembering())
    assert failed(lost) == failed(kept) == ["calls"]
    assert lost.findings[0].causes == ["state_not_carried"]
    assert "it keeps a state" in kept.findings[0].message


def forgetful(stateful, steps=None):
    import keras

    gru = keras.layers.GRU(4, stateful=stateful)
    model = keras.Sequential([keras.Input((steps, 3), batch_size=1), gru])
    kernel, recurrent, bias = (np.full(array.shape, 0.1) for array in gru.get_weights())
    bias[0, :4] = -2  # the update gate keeps about an eighth of the state at each step
    gru.set_weights([kernel, 0.1 * recurrent, bias])
    return model


def test_a_lost_state_that_no_call_of_a_fixed_length_shows_is_no_pass():
    assert compared(forgetful(True, 30), forgetful(True, 30)).verdict == "pass"
    comparison = compared(forgetful(True, 30), forgetful(False, 30))
    assert comparison.verdict == "inconclusive"
    assert [row.name for row in comparison.probes if row.doubts] == ["calls"]


def test_calls_catches_a_lost_state_that_a_long_call_forgets():
    assert compared(forgetful(True), forgetful(True)).verdict == "pass"
    assert "calls" in failed(compared(forgetful(True), forgetful(False)))


def stateful(path, states="h, c", new_states="h_out, c_out", x=X, y=Y):
    body = f'y, {new_states} = {LSTM} (x, W, R, B, "", {states})'
    return graph(path, body, f"{x}, {STATES}", f"{y}, {NEW_STATES}")


@pytest.mark.parametrize(("states", "causes"), [('"", ""', {"initial_state_ignored"}), ("c, h", {"h_and_c_swapped"})])
def test_only_state_catches_a_port_that_is_right_from_zeros(command, states, causes):
    assert command("compare", stateful("a.onnx"), stateful("right.onnx")).status == 0
    answer = command("compare", "a.onnx", stateful("wrong.onnx", states), "--json")
    assert (answer.status, failed_in(answer), answer.causes) == (1, ["state"], causes)


def test_only_state_catches_a_streaming_port_that_loses_its_cell_state(command):
    assert command("compare", graph("a.onnx"), stateful("right.onnx")).status == 0
    answer = command("compare", "a.onnx", stateful("wrong.onnx", 'h, ""'), "--json")
    assert (answer.status, failed_in(answer)) == (1, ["state"])


def test_a_port_of_one_step_is_streamed_against_the_whole_sequence(command):
    step = {"x": X.replace("steps", "1"), "y": Y.replace("steps", "1")}
    answer = command("compare", graph("a.onnx"), stateful("right.onnx", **step))
    assert (answer.status, "the port streamed, 1 step in a call" in answer.out) == (0, True)
    answer = command("compare", "a.onnx", stateful("wrong.onnx", 'h, ""', **step), "--json")
    assert (answer.status, answer.json["findings"][0]["step"]) == (1, 1)


def test_only_padding_catches_a_port_that_ignores_its_lengths(command):
    original = graph("a.onnx", f"y = {LSTM} (x, W, R, B, lengths)", LENGTHS)
    right = graph("right.onnx", f"n = Abs (lengths) y = {LSTM} (x, W, R, B, n)", LENGTHS)
    assert command("compare", original, right).status == 0
    answer = command("compare", original, graph("wrong.onnx", PLAIN, LENGTHS), "--json")
    assert (answer.status, failed_in(answer), answer.causes) == (1, ["padding"], {"mask_ignored"})


def test_only_rows_catches_a_port_in_which_a_loud_row_disturbs_a_quiet_one():
    def within_a_shared_range(x):
        loudness = x.square().mean((1, 2), keepdim=True).sqrt()
        return x * (loudness > loudness.max() / 6)

    assert failed(compared(Net(), Net(before=within_a_shared_range))) == ["rows"]


def test_rows_may_depend_on_each_other_where_they_do_in_the_original():
    assert_equivalent(Net(before=lambda x: x - x.mean(0) / 2), Net(before=lambda x: x - x.sum(0) / len(x) / 2))


@pytest.mark.parametrize(
    ("shape", "words"), [([7, 0, 3], "length is frozen at 7"), ([0, 2, 3], "batch is frozen at 2")]
)
def test_a_size_that_was_frozen_inside_the_graph_is_named(command, shape, words):
    port = graph("b.onnx", f"z = Reshape (x, shape) y = {LSTM} (z, W, R, B)", shape=shape)
    answer = command("compare", graph("a.onnx"), port)
    assert (answer.status, words in answer.out) == (1, True)


def test_outputs_that_are_swapped_against_their_names_fail(command):
    answer = command("compare", stateful("a.onnx"), stateful("b.onnx", new_states="c_out, h_out"), "--json")
    assert (answer.status, answer.json["findings"][0]["code"], answer.causes) == (1, "swapped", {"h_and_c_swapped"})


@pytest.mark.parametrize(
    ("place", "words"),
    [
        ("before", "first differs at the input of first"),
        ("between", "agrees up to the output of first.l0; first differs at the input of second"),
        ("after", "first differs after the last recurrent layer"),
    ],
)
def test_a_mistake_round_the_layers_is_located(place, words):
    (finding,) = compared(Net(), Net(**{place: lambda x: 1.01 * x})).findings
    assert (finding.place, finding.blame) == (place, "port")
    assert words in finding.message


def test_a_mistake_in_a_layer_is_located():
    port = Net()
    port.second.bias_hh_l0.data.zero_()
    finding = compared(Net(), port).findings[0]
    assert (finding.place, finding.causes) == ("in", ["second_bias_dropped"])
    assert "agrees up to the input of second" in finding.message


@pytest.mark.parametrize("side", ["original", "port"])
def test_the_reference_decides_who_is_wrong(side):
    models = {"original": Net(), "port": Net()}
    # PyTorch's kernel reads this list, so the layer no longer computes what its parameters say.
    weights = models[side].first._flat_weights
    weights[1] = 1.01 * weights[1].detach()
    comparison = compared(*models.values())
    assert comparison.verdict == "diverges"
    assert {finding.blame for row in comparison.probes for finding in row.findings} == {side}


def test_an_original_that_is_random_shows_nothing(command):
    noisy = graph("a.onnx", f"noise = RandomNormalLike (x) z = Add (x, noise) y = {LSTM} (z, W, R, B)")
    answer = command("compare", noisy, noisy)
    assert (answer.status, "RandomNormalLike" in answer.out) == (3, True)


def test_a_port_that_does_not_load_fails(command):
    port = graph("b.onnx", f"z = vendor.Unknown (x) y = {LSTM} (z, W, R, B)")
    answer = command("compare", graph("a.onnx"), port, "--json")
    finding = answer.json["findings"][0]
    assert (answer.status, finding["kind"], finding["stage"], finding["blame"]) == (1, "crash", "load", "port")


def test_a_port_that_raises_where_the_original_runs_fails():
    (finding,) = compared(Net(), Net(after=lambda y: y + 0 * y[:, 1:2].max())).findings
    assert (finding.kind, finding.blame) == ("crash", "port")
    assert "of 1 step, the port raises" in finding.message


def test_what_the_original_refuses_is_not_held_against_the_port():
    def smoothed(x):
        return x.unfold(1, 5, 1).mean(-1)

    assert_equivalent(Net(before=smoothed), Net(before=smoothed))
    assert_equivalent(Net(before=torch.log), Net(before=lambda x: torch.log(x.abs())))


def test_one_huge_channel_blinds_no_other():
    sizes = torch.tensor([1e9, 1])
    wrong = Net(after=lambda y: y * sizes + torch.tensor([0, 1e-2]))
    assert compared(Net(after=lambda y: y * sizes), wrong).verdict == "diverges"


@pytest.fixture
def chaotic(tmp_path):
    """A module, and a function that writes its port with `tail` from the layer's `z` to the output `y`."""
    torch.manual_seed(0)
    module = nn.RNN(3, 64, bias=False)
    nn.init.normal_(module.weight_hh_l0, std=0.4)
    w, r = (weight.detach().numpy()[None] for weight in module.parameters())

    def port(tail="y = Identity (z)", recurrent=r, **constants):
        body = f"raw = RNN <hidden_size = 64> (x, W, R) z = Squeeze (raw, axis) {tail}"
        outputs = "float[steps, batch, 64] y"
        return graph(tmp_path / "port.onnx", body, X, outputs, W=w, R=recurrent, axis=[1], **constants)

    return module, port


def test_a_right_port_of_a_chaotic_network_passes_though_it_drifts_away(chaotic):
    module, port = chaotic
    x = torch.randn(300, 1, 3)
    (y,) = onnxruntime.InferenceSession(port()).run(None, {"x": x.numpy()})
    assert np.abs(y - module(x)[0].detach().numpy()).max() > 1
    assert_equivalent(module, port())


def test_a_wrong_port_of_a_chaotic_network_fails(chaotic):
    module, port = chaotic
    assert compared(module, port("y = Mul (z, gain)", gain=np.float32(1.01))).verdict == "diverges"
    recurrent = module.weight_hh_l0.detach().numpy()[None] * np.float32(1.001)
    assert compared(module, port(recurrent=recurrent)).verdict == "diverges"


def test_chaos_does_not_hide_a_port_that_forgets_its_state_late():
    class Windowed(nn.Module):
        def __init__(self, steps):
            super().__init__()
            torch.manual_seed(0)
            self.rnn, self.steps = nn.RNN(3, 64, batch_first=True), steps
            nn.init.normal_(self.rnn.weight_hh_l0, std=0.4)

        def forward(self, x):
            return torch.cat([self.rnn(window)[0] for window in x.split(self.steps, 1)], 1)

    assert compared(Windowed(10_000), Windowed(200)).verdict != "pass"
