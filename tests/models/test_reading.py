"""Each kind of file, as its own framework writes it."""

import argparse
import pathlib
import zipfile

import h5py
import numpy as np
import pytest
import torch
from onnx import TensorProto, helper
from safetensors.torch import save_file
from torch import nn
from torch.utils import serialization

import rnnconform
from models.by_hand import FEATURES, UNITS, model_of, module, onnx_port, onnx_weights, saved, tensors, value, written
from rnnconform.backends.onnx.loading import LARGE


def summary(contents):
    return [(one.name, one.layer.cell, one.layer.features, one.layer.units, one.layer.direction) for one in contents]


def forget_block(source, name="weight_hh_l1_reverse"):
    return getattr(source, name).detach().float().numpy()[UNITS : 2 * UNITS]


def assert_holds(path, source):
    contents = rnnconform.read(path)
    assert [row[1:] for row in summary(contents)] == [
        ("lstm", n, UNITS, "bidirectional") for n in (FEATURES, 2 * UNITS)
    ]
    np.testing.assert_array_equal(contents[1].layer.weights[1].recurrent["forget"], forget_block(source))


def test_a_checkpoint_without_checksums(tmp_path):
    source = module()
    with serialization.config.patch({"save.compute_crc32": False}):
        path = saved(source, tmp_path / "m.pt")
    with zipfile.ZipFile(path) as archive:
        assert archive.testzip()
    assert_holds(path, source)


@pytest.mark.parametrize("start", [b"PK", b"\x08\x10", b"\x80\x10", b"\x88\xa6"])
def test_safetensors_whose_length_spells_another_format(tmp_path, start):
    source, path = module(), tmp_path / "m.safetensors"
    save_file(source.state_dict(), path)
    whole = path.read_bytes()
    end = 8 + int.from_bytes(whole[:8], "little")
    path.write_bytes(start + bytes(6) + whole[8:end].ljust(int.from_bytes(start, "little")) + whole[end:])
    assert_holds(path, source)


def test_inspect_shows_inputs_outputs_masking_and_states(command):
    w, r, b = onnx_weights(module(), 0)
    node = helper.make_node(
        "LSTM", ["x", "W", "R", "B", "lengths", "h0"], ["", "hn"], hidden_size=UNITS, direction="bidirectional"
    )
    state = [2, "batch", UNITS]
    inputs = [
        value("x", ["steps", "batch", FEATURES]),
        value("lengths", ["batch"], TensorProto.INT32),
        value("h0", state),
    ]
    path = written(model_of([node], inputs, [value("hn", state)], tensors(W=w, R=r, B=b)))
    interface = command("inspect", path, "--json").json["interface"]
    assert [(one["name"], one["role"], one["dynamic_axes"]) for one in interface["inputs"]] == [
        ("x", "values", [0, 1]),
        ("lengths", "lengths", [0]),
        ("h0", "state", [1]),
    ]
    assert (interface["outputs"][0]["shape"], interface["masking"], interface["stateful"]) == (state, True, False)
    text = command("inspect", path).out
    assert all(words in text for words in ("(steps, batch, 5)", "masking: by the lengths", "state: passed in as h0"))
    assert command("inspect", saved(module()), "--json").json["interface"] is None


def test_inspect_lists_each_layer_with_its_counts(command):
    source = nn.LSTM(10, 20, 2)
    layers = command("inspect", saved(source), "--json").json["layers"]
    fields = ("name", "cell", "features", "units", "direction", "dtype", "layout", "params")
    assert [[one[field] for field in fields] for one in layers] == [
        ["l0", "lstm", 10, 20, "forward", "float32", "torch", {"stored": 2560, "effective": 2480}],
        ["l1", "lstm", 20, 20, "forward", "float32", "torch", {"stored": 3360, "effective": 3280}],
    ]
    assert "2,560" in command("inspect", "model.pt").out


@pytest.mark.parametrize("new", [True, False])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64])
def test_a_checkpoint_among_all_that_people_save_beside_it(tmp_path, new, dtype):
    source = module().to(dtype)
    optimizer = torch.optim.Adam(source.parameters())
    sum(parameter.sum() for parameter in source.parameters()).backward()
    optimizer.step()
    checkpoint = {
        "arguments": argparse.Namespace(rate=0.1, folder=pathlib.Path("runs")),
        "loss": np.float64(0.5),
        "history": np.arange(3),
        "criterion": nn.CrossEntropyLoss(),
        "tags": {"a", "b"},
        "optimizer": optimizer.state_dict(),
        "nets": [{"state_dict": nn.DataParallel(nn.ModuleDict({"rnn": source})).state_dict()}],
    }
    path = saved(checkpoint, tmp_path / "best.ckpt.17", _use_new_zipfile_serialization=new)
    contents = rnnconform.read(path)
    assert (contents[0].name, contents[0].dtype) == ("nets.0.state_dict.module.rnn.l0", str(dtype)[6:])
    assert not contents.others
    expected = source.weight_hh_l1_reverse.detach().double().numpy()[UNITS : 2 * UNITS]
    np.testing.assert_array_equal(contents[1].layer.weights[1].recurrent["forget"], expected)


def test_a_checkpoint_from_a_gpu_with_all_weights_in_one_storage(tmp_path):
    source = module()
    flat = torch.cat([parameter.detach().ravel() for parameter in source.parameters()])
    views = flat.split([parameter.numel() for parameter in source.parameters()])
    state = {name: view.view_as(p) for (name, p), view in zip(source.named_parameters(), views, strict=True)}
    with zipfile.ZipFile(saved(state, tmp_path / "cpu.pt")) as cpu, zipfile.ZipFile(tmp_path / "gpu.pt", "w") as gpu:
        for name in cpu.namelist():
            gpu.writestr(name, cpu.read(name).replace(b"X\x03\x00\x00\x00cpu", b"X\x06\x00\x00\x00cuda:0"))
    assert b"cuda:0" in (tmp_path / "gpu.pt").read_bytes()
    assert_holds(tmp_path / "gpu.pt", source)


@pytest.mark.parametrize("new", [True, False])
def test_a_module_that_was_saved_whole_records_its_nonlinearity(tmp_path, new):
    torch.save(nn.Sequential(nn.RNN(2, 3, nonlinearity="relu")), tmp_path / "m.pt", _use_new_zipfile_serialization=new)
    (found,) = rnnconform.read(tmp_path / "m.pt")
    assert (found.name, found.layer.activation.name, "activation" in found.assumed) == ("0.l0", "relu", False)


@pytest.mark.filterwarnings("ignore")
def test_torchscript(tmp_path):
    torch.jit.script(source := module()).save(tmp_path / "m.jit")
    assert_holds(tmp_path / "m.jit", source)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_safetensors(tmp_path, dtype):
    save_file((source := module().to(dtype)).state_dict(), tmp_path / "m.safetensors")
    assert_holds(tmp_path / "m.safetensors", source)


def test_cells_projections_and_no_bias(tmp_path):
    parts = {
        "a": nn.LSTMCell(2, 3),
        "b": nn.GRUCell(3, 4, bias=False),
        "c": nn.LSTM(4, 8, proj_size=2),
        "d": nn.RNNCell(2, 2),
    }
    contents = rnnconform.read(saved(nn.ModuleDict(parts), tmp_path / "m.pt"))
    assert [row[:4] for row in summary(contents)] == [
        ("a", "lstm", 2, 3),
        ("b", "gru", 3, 4),
        ("c.l0", "lstm", 4, 8),
        ("d", "rnn", 2, 2),
    ]
    assert (contents[1].layer.bias, contents[2].layer.width, "tanh" in contents[3].assumed["activation"]) == (
        False,
        2,
        True,
    )


@pytest.mark.parametrize("raw", ["rnn.module.weight_hh_l1_reverse_raw", "rnn.weight_hh_l1_reverse_raw"])
def test_weight_drop_keeps_the_raw_matrix(tmp_path, raw):
    source = module()
    state = {f"rnn.module.{key}": array for key, array in source.state_dict().items()}
    state[raw] = source.weight_hh_l1_reverse.detach()
    state["rnn.module.weight_hh_l1_reverse"] = nn.functional.dropout(state[raw])
    assert_holds(saved(state, tmp_path / "m.pt"), source)


def test_pruned_weights_are_masked(tmp_path):
    from torch.nn.utils import prune

    prune.l1_unstructured(source := module(), "weight_hh_l1_reverse", 0.5)
    assert_holds(saved(source, tmp_path / "m.pt"), source)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "wrap",
    [
        lambda _: torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.LSTM(4, 4, 2))),  # or two directions?
        lambda lstm: nn.utils.parametrizations.weight_norm(lstm, "weight_hh_l0"),
    ],
)
def test_a_pytorch_layer_that_cannot_be_modelled_never_passes(command, wrap):
    both = nn.ModuleDict({"plain": module("GRU"), "odd": wrap(module(num_layers=1))})
    assert len(command("inspect", saved(both), "--json").json["unread"]) == 1
    live = rnnconform.read(both)
    assert (len(live), len(live.unread)) == ((4, 0) if live.quantised else (2, 1))  # a live module tells its layers
    assert command("compare", "model.pt", "model.pt").status == 3


def lstm_node(*inputs, **attributes):
    return helper.make_node("LSTM", inputs, ["y"], hidden_size=UNITS, direction="bidirectional", **attributes)


def test_onnx_nodes_inside_if_and_loop_with_computed_weights(command):
    source = module(num_layers=1)
    w, r, b = onnx_weights(source, 0)
    inner = [helper.make_node("Transpose", ["Wt"], ["W"], perm=[0, 2, 1]), lstm_node("x", "W", "R", "B")]
    branch = helper.make_graph(inner, "branch", [], [value("y", None)])
    body = helper.make_graph(
        [
            helper.make_node("Constant", [], ["B"], value=tensors(B=b)[0]),
            helper.make_node("If", ["go"], ["z"], then_branch=branch, else_branch=branch),
            helper.make_node("Identity", ["go"], ["again"]),
        ],
        "body",
        [value("i", [], TensorProto.INT64), value("go", [], TensorProto.BOOL)],
        [value("again", [], TensorProto.BOOL), value("z", None)],
    )
    nodes = [
        helper.make_node("Concat", ["R0", "R1"], ["R"], axis=0),
        helper.make_node("Loop", ["n", "on"], ["out"], body=body),
    ]
    constants = tensors(Wt=w.transpose(0, 2, 1), R0=r[:1], R1=r[1:], n=1, on=True)
    port = written(model_of(nodes, [value("x", [None, None, FEATURES])], [value("out", None)], constants))
    answer = command("compare", saved(source), port, "--json", "--recurrent-only")
    assert (answer.status, len(answer.json["pairs"])) == (0, 2)
    assert not rnnconform.read(port).others


def test_onnx_functions_and_batch_major_nodes(command):
    source = module(num_layers=1)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("mine", 1)]
    function = helper.make_function("mine", "Encoder", list("xWRB"), ["y"], [lstm_node(*"xWRB", layout=1)], opsets[:1])
    nodes = [helper.make_node("Encoder", list("xWRB"), ["out"], domain="mine")]
    constants = tensors(**dict(zip("WRB", onnx_weights(source, 0), strict=True)))
    inputs, outputs = [value("x", [None, None, FEATURES])], [value("out", None)]
    port = model_of(nodes, inputs, outputs, constants, functions=[function], opset_imports=opsets)
    assert command("compare", saved(source), written(port), "--recurrent-only").status == 0
    answer = command("compare", "model.pt", "port.onnx")  # ONNX Runtime refuses such a node
    assert (answer.status, "ort-batch-major" in answer.out) == (1, True)


def test_onnx_external_data(command, tmp_path):
    (tmp_path / "folder").mkdir()
    path = written(onnx_port(module()), "folder/m.onnx", save_as_external_data=True, location="data", size_threshold=0)
    assert_holds(path, module())
    assert command("compare", saved(module()), path).status == 0


def test_onnx_weights_that_are_large_are_held_apart(command):
    random = np.random.default_rng(0)
    head = random.normal(size=(2 * UNITS, 1000)).astype("float32")
    table = random.normal(size=(1000, LARGE // 1000 + 1)).astype("float32")

    def ending_in(table):
        model = onnx_port(module(), head=head)
        model.graph.node[-1].output[0] = "wide"
        model.graph.node.append(helper.make_node("MatMul", ["wide", "table"], ["y"]))
        model.graph.initializer.extend(tensors(table=table))
        return model

    right = written(ending_in(table), "right.onnx")
    assert command("compare", right, right).status == 0
    assert command("compare", right, written(ending_in(table[::-1]))).status == 1


@pytest.mark.filterwarnings("ignore")
def test_an_onnx_layer_that_cannot_be_modelled_is_said(command):
    written(onnx_port(module(), activations=["Sigmoid", "Tanh", "Relu"] * 2), "mixed.onnx")
    assert len(command("inspect", "mixed.onnx", "--json").json["unread"]) == 2
    assert command("compare", saved(module()), "mixed.onnx").status in (1, 3)


def keras_2_file(path, version, **layers):
    with h5py.File(path, "w") as file:
        file.attrs.update(keras_version=version, layer_names=[name.encode() for name in layers])
        for name, variables in layers.items():
            group = file.create_group(name)
            group.attrs["weight_names"] = [f"{name}/{key}:0".encode() for key in variables]
            group.update({f"{name}/{key}:0": array for key, array in variables.items()})
    return path


@pytest.mark.parametrize(("kind", "order"), [("LSTM", [0, 1, 2, 3]), ("GRU", [1, 0, 2])])
def test_cudnn_layers_hold_each_block_as_pytorch_does_under_keras_shape(command, kind, order):
    source, variables = module(kind, num_layers=1), {}
    for scope, side in (("forward_cu_dnn", ""), ("backward_cu_dnn", "_reverse")):
        w, r, b1, b2 = (
            np.array(np.split(getattr(source, f"{name}_l0{side}").detach().numpy(), len(order)))[order]
            for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        variables[f"{scope}/kernel"] = np.hstack([block.reshape(FEATURES, UNITS) for block in w])
        variables[f"{scope}/recurrent_kernel"] = np.hstack(list(r))
        variables[f"{scope}/bias"] = np.concatenate([b1.ravel(), b2.ravel()])
    assert command("compare", keras_2_file("m.h5", "2.2.0", bidirectional=variables), saved(source)).status == 0


@pytest.mark.parametrize(
    ("version", "gates"), [("2.2.4", "hard_sigmoid"), ("2.2.4-tf", "sigmoid"), ("2.3.0", "sigmoid")]
)
def test_keras_2_weights_get_the_default_gates_of_their_version(tmp_path, version, gates):
    variables = {"kernel": np.ones((2, 12)), "recurrent_kernel": np.ones((3, 12)), "bias": np.ones(12)}
    (found,) = rnnconform.read(keras_2_file(tmp_path / "m.h5", version, lstm=variables))
    assert found.layer.gate_activation.name == gates
    assert found.assumed.keys() == {"activation", "gate_activation", "direction"}


@pytest.mark.parametrize("start", [b"\x08\x10", b"\x80\x10", b"PK"], ids=["onnx", "pickle", "zip"])
def test_safetensors_whose_header_length_looks_like_another_format(tmp_path, start):
    path, source = tmp_path / "model.safetensors", module()
    save_file(source.state_dict(), path)
    stored = path.read_bytes()
    end = 8 + int.from_bytes(stored[:8], "little")
    path.write_bytes(start + bytes(6) + stored[8:end].ljust(int.from_bytes(start, "little")) + stored[end:])
    assert_holds(path, source)
