# The upstream bugs that the built-in suite shows. docs/ledger.md describes the fields, and docs/upstream-bugs.md
# has a script for each entry that reproduces it without rnnconform.
x-keras: &keras [keras, keras-jax, keras-torch, keras-xla]
x-raised-in-run: &raised-in-run {stage: run, code: raised}
x-raised-in-export: &raised-in-export {stage: export, code: raised}
x-time-major: &time-major {cell: [lstm, gru], batch_order: [time_first, unbatched]}
x-masked: &masked {lengths: {not: null}}
x-implicit-mask: &implicit-mask {<<: *masked, options.keras.mask: implicit}
x-keras-fusable: &keras-fusable
  cell: [lstm, gru]
  activation: [tanh, sigmoid, relu]
  gate_activation: [tanh, sigmoid, relu, hard_sigmoid]
  options.keras.unroll: false
x-time-distributed: &time-distributed {options.keras.time_distributed: true, options.keras.unroll: false}
x-distributed-head: &distributed-head {<<: *time-distributed, head: {not: null}, returns: sequence}
x-distributed-between: &distributed-between {<<: *time-distributed, between: dense}
x-stream: &stream {carry: layer, chunks: {min: 2}}  # time is dynamic where the chunks are uneven
x-stays-packed: &stays-packed {<<: *masked, between: {not: null}, options.torch.stay_packed: true}

known:
  # Keras
  - id: keras-mask-dropped
    kind: bug
    silent: true
    step: *keras
    versions: {keras: ">=3.16"}
    free: {keras: "2.15.0, 3.10.0, 3.15.1"}
    when: {<<: *implicit-mask, layers: {min: 2}}
    fault: mask_ignored
    where: from layer 2 on
    reason: >-
      The mask is dropped after every recurrent layer, and after TimeDistributed, so the second layer of a masked stack
      reads the padding, whatever block lies between the two.

  - id: keras-mask-ignored-with-a-state
    kind: bug
    silent: true
    step: *keras
    versions: {keras: ">=3"}
    free: {keras: 2.15.0}
    when:
      - {<<: *implicit-mask, carry: caller, initial_state: random}
      - {<<: *implicit-mask, carry: caller, chunks: {min: 2}}
      - {<<: *implicit-mask, malformed: [state_layers, state_width]}
    fault: mask_ignored
    where: ""
    reason: The mask from a Masking layer is ignored when initial_state is passed.

  - id: keras-time-distributed-counts-rows
    kind: bug
    silent: true
    step: keras
    targets: [keras+savedmodel, keras+ort, keras+onnxref, keras+opencv, keras+tract, keras+openvino, keras-ir+openvino]
    versions: {keras: ">=3.14"}
    free: {keras: 3.13.2}
    when:
      - {<<: *distributed-head, traced_at: {not: null}}
      - {<<: *distributed-between, traced_at: {not: null}}
      - {<<: [*distributed-head, *stream], target: [keras+savedmodel, keras-ir+openvino]}
      - {<<: [*distributed-between, *stream], target: [keras+savedmodel, keras-ir+openvino]}
    fault: steps_counted_by_rows
    error:
      - {stage: run, code: wrong-shape, tensor: output, shape: batch-length}
      # With more rows than steps:
      - {<<: *raised-in-run, exception: InvalidArgumentError, match: 'pfor/while/StridedSlice.*slice index \d+ of dimension 0 out of'}
      - {<<: *raised-in-run, exception: Fail, match: "running Squeeze node. Name:'[^']*pfor/while/StridedSlice"}
      - {<<: *raised-in-run, exception: ValueError, match: cannot select an axis to squeeze out}
    sometimes: true  # not where the batch is as large as the sequence is long
    reason: >-
      In a graph with a dynamic time axis, TimeDistributed takes as many steps as the batch has rows. The rest of the
      sequence is dropped in silence.

  - id: keras-last-output-zeroed
    kind: bug
    silent: true
    step: *keras
    when:
      - &last-zeroed {<<: *masked, returns: last, options.keras.zero_output_for_mask: true, options.keras.unroll: false}
      # On JAX, an unrolled layer ignores the option altogether.
      - {<<: *last-zeroed, options.keras.unroll: true, target: {not: keras-jax}}
    fault: last_step_taken_from_padding
    reason: >-
      With zero_output_for_mask, the last output of a row that ends in padding is zero, though the option is
      documented to apply only with return_sequences.

  - id: keras-empty-row-output
    kind: bug
    silent: true
    step: *keras
    when:
      - {returns: last, lengths: {max: 0}}
      - {<<: *masked, returns: last, chunks: {min: 2}}
    fault: last_step_taken_from_padding
    reason: For a row that is all padding in one call, the last output is zero and not the state h that is returned.

  - id: keras-unrolled-backward-mask
    kind: bug
    silent: true
    step: [keras, keras-xla]
    when:
      - {<<: *masked, options.keras.unroll: true, direction: {has: bidirectional}}
      - {<<: *masked, options.keras.unroll: true, direction: {has: reverse}, options.keras.zero_output_for_mask: true}
    fault: output_mask_not_reversed
    reason: >-
      On TensorFlow, an unrolled backward layer zeroes its output with the mask in forward order, so
      Bidirectional(unroll=True) loses real steps of padded rows.

  - id: keras2-unrolled-last-output
    kind: bug
    silent: false
    step: [keras, keras-xla]
    versions: {keras: "<3"}
    free: {keras: "3.10.0, 3.15.1, 3.16.0"}
    when:
      <<: *masked
      returns: last
      direction: [forward, reverse]
      options.keras.unroll: true
      options.keras.zero_output_for_mask: true
    error:
      - {stage: build, code: raised, exception: ValueError, match: Dimension 0 in both shapes must be equal}
      - {<<: *raised-in-export, exception: ValueError, match: Dimension 0 in both shapes must be equal}
    reason: An unrolled layer with a mask and zero_output_for_mask cannot be built unless it returns sequences.

  - id: keras-unrolled-padding-not-zeroed
    kind: bug
    silent: true
    step: keras-jax
    when:
      - {<<: *masked, options.keras.unroll: true, direction: {has: bidirectional}}
      - {<<: *masked, options.keras.unroll: true, options.keras.zero_output_for_mask: true}
    fault: padding_not_zeroed
    reason: On JAX, an unrolled layer ignores zero_output_for_mask.

  - id: keras-jax-leading-padding
    kind: gap
    silent: true
    step: keras-jax
    when:
      - {<<: *masked, options.keras.unroll: false, initial_state: random}
      - {<<: *masked, options.keras.unroll: false, chunks: {min: 2}}
    fault: leading_padding_holds_state
    where: ""
    reason: >-
      On JAX, the padded steps before a row's first real one hold the initial state. On TensorFlow and PyTorch, and
      when unrolled, they hold zeros. Keras does not say which is right.

  - id: keras-torch-unrolled-backward-mask
    kind: bug
    silent: false
    step: keras-torch
    when: {<<: *masked, options.keras.unroll: true, direction: {has: [reverse, bidirectional]}}
    error: {<<: *raised-in-run, exception: AttributeError, match: "'tuple' object has no attribute 'shape'"}
    reason: On PyTorch, an unrolled backward layer with a mask raises an AttributeError.

  - id: keras-float64-leaky-relu
    kind: bug
    silent: true
    step: [keras, keras-xla]
    targets: [keras, keras-xla, keras+savedmodel, keras+reload]
    when:
      - {dtype: float64, activation: leaky_relu}
      - {dtype: float64, gate_activation: leaky_relu}
    fault: activation_parameters_rounded
    reason: TensorFlow holds the slope of leaky_relu in float32, so a float64 layer is right to only 8 digits.

  - id: keras-torch-float64-softplus
    kind: bug
    silent: true
    step: keras-torch
    when:
      - {dtype: float64, activation: softplus}
      - {dtype: float64, gate_activation: softplus}
    fault: softplus_straightened
    where: ""
    reason: >-
      On PyTorch, softplus is simply its input above 20, though Keras documents log(exp(x) + 1). So a float64 layer is
      right to only 10 digits.

  - id: keras-jax-gpu-backward-order
    kind: bug
    silent: true
    step: keras-jax
    device: cuda
    versions: {keras: ">=3.16"}
    when:
      - &cudnn-lstm
        cell: lstm
        direction: {has: reverse}
        dtype: float32
        activation: tanh
        gate_activation: sigmoid
        bias: true
        lengths: null
        options.keras.unroll: {not: true}
      - {<<: *cudnn-lstm, direction: {has: bidirectional}, dropout: {not: null}, layers: {min: 2}}
      - {<<: *cudnn-lstm, direction: {has: bidirectional}, carry: layer}
    fault: backward_output_reversed
    reason: >-
      On JAX, the cuDNN path of a go_backwards LSTM flips its sequence back into input order. Every other path leaves it
      reversed, as documented, so one model gives opposite orders on a GPU and on a CPU. A Bidirectional LSTM that has
      dropout or is stateful takes that path too, so the backward half of its output is reversed in time.

  - id: keras-jax-float64-parameters
    kind: bug
    silent: true
    step: keras-jax
    when:
      - {dtype: float64, activation: [leaky_relu, elu]}
      - {dtype: float64, gate_activation: [leaky_relu, elu]}
      - {dtype: float64, options.keras.unroll: true, activation: [affine, scaled_tanh, hard_sigmoid]}
      - {dtype: float64, options.keras.unroll: true, gate_activation: [affine, scaled_tanh, hard_sigmoid]}
    fault: activation_parameters_rounded
    reason: >-
      On JAX, even in the 64-bit mode, an activation's slope is held in float32, so a float64 layer is right to only
      8 digits.

  - id: keras-stateful-bidirectional
    kind: bug
    silent: false
    step: *keras
    versions: {keras: ">=3,<3.16"}
    free: {keras: "2.15.0, 3.16.0"}
    when: {carry: layer, direction: {has: bidirectional}}
    error:
      - {stage: build, code: raised, exception: TypeError, match: "'generator' and 'int'"}
      - {<<: *raised-in-export, exception: TypeError, match: "'generator' and 'int'"}
    reason: A stateful Bidirectional layer that returns its state raises a TypeError as soon as it is called.

  - id: keras-no-steps
    kind: bug
    silent: false
    step: *keras
    when: {steps: 0}
    error:
      - <<: *raised-in-run
        exception: [InvalidArgumentError, ValueError]
        match: "slice index 0 of dimension [01] out of bounds"
      - {<<: *raised-in-export, exception: ValueError, match: "slice index 0 of dimension [01] out of bounds"}
      - {<<: *raised-in-run, exception: IndexError, match: "out of bounds for (axis|dimension) 1 with size 0"}
    reason: A sequence of no steps fails on an index out of bounds, where it could return the initial state.

  # Keras' export
  - id: keras-export-loses-state
    kind: limit
    silent: true
    step: keras-onnx
    when: {carry: layer, chunks: {min: 2}}
    fault: state_not_carried
    link: https://github.com/onnx/tensorflow-onnx/issues/1152
    reason: A stateful model exports without complaint, and then starts every call from zeros.

  - id: keras-export-mask-from-integers
    kind: bug
    silent: true
    step: keras-onnx
    when: {<<: *implicit-mask, options.onnx.opset: {max: 10}}
    fault: small_steps_masked
    reason: >-
      Below opset 11, the export of a Masking layer casts its input to integers before it compares, so every step whose
      features all lie between -1 and 1 is taken for padding.

  - id: keras-export-cannot-reverse
    kind: bug
    silent: false
    step: keras-onnx
    when: {direction: {has: [reverse, bidirectional]}, options.onnx.opset: {max: 9}}
    error: {stage: load, code: raised, match: ReverseV2}
    sometimes: true  # not where tf2onnx fuses the layer
    reason: Below opset 10, a backward layer is exported as an invalid graph, which keeps TensorFlow's ReverseV2.

  - id: keras-export-not-fused
    kind: bug
    silent: false
    step: keras-onnx
    when:
      - {expect.fused: true, cell: rnn}
      - {<<: *masked, expect.fused: true}
    error: {stage: export, code: fusion}
    link: https://github.com/onnx/tensorflow-onnx/issues/1871
    reason: SimpleRNN and masked layers are exported as a Loop, and not as ONNX's recurrent nodes.

  - id: keras-export-gru-not-fused
    kind: bug
    silent: false
    step: keras-onnx
    versions: {keras: ">=3"}
    free: {keras: 2.15.0}
    when: {expect.fused: true, cell: gru}
    error: {stage: export, code: fusion}
    link: https://github.com/onnx/tensorflow-onnx/issues/1684
    reason: A GRU is exported as a Loop, and not as ONNX's GRU node.

  - id: keras-export-lstm-not-fused
    kind: bug
    silent: false
    step: keras-onnx
    versions: {keras: ">=3,<3.12"}
    free: {keras: "2.15.0, 3.12.4 to 3.16.0"}
    when: {expect.fused: true, cell: lstm, lengths: null}
    error: {stage: export, code: fusion}
    link: https://github.com/onnx/tensorflow-onnx/issues/1546
    reason: An LSTM is exported as a Loop, and not as ONNX's LSTM node.

  # PyTorch
  - id: torch-no-steps
    kind: limit
    silent: false
    step: torch
    when: {steps: 0}
    error:
      - {<<: *raised-in-run, exception: RuntimeError, match: sequence length to be larger than 0}
      - {<<: *raised-in-export, exception: RuntimeError, match: sequence length to be larger than 0}
      - {<<: *raised-in-export, exception: ValueError, match: cat expects at least one tensor}
    link: https://github.com/pytorch/pytorch/pull/60269
    reason: A sequence of no steps is refused, which the documentation does not say.

  - id: torch-packed-lstm-unchecked
    kind: bug
    silent: true
    step: torch
    targets: [torch, torch+jit]
    versions: {torch: ">=2.5"}
    free: {torch: 2.4.1}
    when: {<<: *masked, cell: lstm, malformed: {not: null}, dtype: {not: float64}, projection: null}
    error: {stage: run, code: malformed-accepted}
    sometimes: true  # only where the rows are equally long, and oneDNN takes the type
    reason: >-
      Given a packed batch whose rows are equally long, an LSTM returns numbers for an input or a state of the wrong
      size. nn.LSTM checks no sizes of a packed batch, and the oneDNN kernel has no checks of its own.

  - id: torch-quantized-no-bias
    kind: bug
    silent: false
    step: torch
    targets: [torch, torch+jit]
    when: {quantize: dynamic, bias: false, cell: [lstm, gru]}
    error:
      - {stage: build, code: raised, exception: AssertionError, match: 'mod.bias must be True|AssertionError:?\s*$'}
      - {<<: *raised-in-export, exception: AssertionError, match: 'mod.bias must be True|AssertionError:?\s*$'}
    reason: >-
      quantize_dynamic refuses an LSTM or a GRU without biases, though the quantised layers are documented to have the
      interface of the float ones.

  - id: torch-quantized-projection
    kind: bug
    silent: false
    step: torch
    targets: [torch, torch+jit]
    when: {quantize: dynamic, projection: {not: null}}
    error: {<<: *raised-in-run, match: "rows in the packB should be equal to K|Expected hidden\\[0\\] size"}
    reason: quantize_dynamic accepts an LSTM with proj_size and drops the projection, so the result cannot be called.

  - id: torch-quantized-linear-vector
    kind: bug
    silent: false
    step: torch
    targets: [torch, torch+jit]
    when: {quantize: dynamic, batch_order: unbatched, cell: rnn, returns: last, head: {not: null}}
    error: {<<: *raised-in-run, match: dimension of input tensor should be larger than or equal to 2}
    reason: A quantised Linear refuses the single vector that the float layer takes, such as an unbatched final state.

  - id: torch-quantized-unbatched
    kind: bug
    silent: false
    step: torch
    targets: [torch, torch+jit]
    when: {quantize: dynamic, batch_order: unbatched, cell: [lstm, gru]}
    error: {<<: *raised-in-run, match: "input must have 3 dimensions, got 2"}
    reason: A quantised LSTM or GRU refuses the unbatched input that the float layer takes.

  - id: dynamo-time-axis-frozen
    kind: bug
    silent: true
    step: dynamo
    versions: {torch: ">=2.13,<2.15"}
    free: {torch: "2.15.0, 2.16.0"}
    when:
      - {<<: *time-major, traced_at.steps: {differs_from: steps}}
      - {<<: *time-major, traced_at: {not: null}, chunks: {min: 2}}
    error:
      - {stage: run, code: wrong-shape, tensor: output, shape: traced-length}
      - {stage: run, code: wrong-shape, match: 'has shape \(\d+, 0, '}  # OpenVINO swallows the error
      - {<<: *raised-in-run, match: "running Reshape node.*cannot be reshaped|cannot reshape array of size"}
      - {<<: *raised-in-run, exception: error, match: "reshape: the number of elements does not match"}
      - {stage: load, code: raised, exception: TractError, match: 'Reshaping \[Sym.* to \[Val.* invalid'}
    sometimes: true
    link: https://github.com/pytorch/pytorch/issues/191855
    reason: >-
      A time-major LSTM or GRU with a dynamic time axis keeps the traced length in the shape of its output, and fails
      at other lengths.

  - id: dynamo-no-dynamic-time
    kind: bug
    silent: false
    step: dynamo
    versions: {torch: "<2.13"}
    free: {torch: "2.13.0 to 2.16.0"}
    when: {traced_at: {not: null}}
    error:
      - {<<: *raised-in-export, exception: UserError, match: specialized it to be a constant}
      - {<<: *raised-in-export, exception: ValueError, match: tracing inferred a static shape}  # as 2.12 says it
    link: https://github.com/pytorch/pytorch/pull/184872
    reason: No recurrent layer can be exported with a dynamic time axis, since tracing fixes its length.

  - id: dynamo-state-with-an-extra-axis
    kind: bug
    silent: true
    step: dynamo
    versions: {torch: "<2.13"}
    free: {torch: "2.13.0, 2.16.0"}
    when: {cell: lstm, returns: last}
    error: {stage: run, code: wrong-shape, tensor: output, shape: extra-first-axis}
    sometimes: true
    link: https://github.com/pytorch/pytorch/issues/151200
    reason: What is computed from an LSTM's final state comes out of the graph with an extra leading axis.

  - id: dynamo-rnn-static
    kind: bug
    silent: false
    step: dynamo
    versions: {torch: ">=2.13"}
    when: {traced_at: {not: null}, cell: rnn}
    error: {<<: *raised-in-export, exception: ValueError, match: tracing inferred a static shape}
    reason: nn.RNN cannot be exported with dynamic axes, since tracing fixes its length.

  - id: dynamo-second-export
    kind: bug
    silent: false
    step: dynamo
    versions: {torch: ">=2.13,<2.15"}
    free: {torch: 2.15.0}
    when: {traced_at: {not: null}, cell: [lstm, gru], options.torch.export_twice: true}
    error: {<<: *raised-in-export, exception: ValueError, match: tracing inferred a static shape}
    reason: >-
      Only the first export in a process can have a dynamic time axis. The same call fails the second time, since
      tracing then fixes the length.

  - id: dynamo-projection
    kind: bug
    silent: false
    step: dynamo
    when: {projection: {not: null}}
    error:
      - {<<: *raised-in-run, match: "running LSTM node.*Input initial_c must have shape"}
      - {stage: load, code: raised, match: All inputs to Concat must have same rank}
      - {stage: load, code: raised, exception: error, match: 'concat2_layer.*inpShape_i.dims == inpDims'}
      - {<<: *raised-in-run, exception: error, match: "Mat with locked size|failed. broadcastShape"}
      - {stage: load, code: raised, exception: TractError, match: "(LSTM|Concat) Caused by.*Impossible to unify"}
      - {stage: load, code: raised, match: Dimension `hidden_size` is not matched between inputs}
      - {<<: *raised-in-run, exception: ValueError, match: operands could not be broadcast together}
      - {<<: *raised-in-run, exception: ValueError, match: all the input arrays must have same number of dimensions}
    reason: An LSTM with proj_size exports without complaint, as a graph that cannot run.

  - id: dynamo-packed-sequence
    kind: bug
    silent: false
    step: dynamo
    when: *masked
    error:
      - {<<: *raised-in-export, exception: GuardOnDataDependentSymNode}
      - {<<: *raised-in-export, exception: TypeError, match: "zeros.*but got FakeTensor"}
    link: https://github.com/pytorch/pytorch/issues/112044
    reason: A model that packs its sequences cannot be exported.

  - id: dynamo-rnn-not-fused
    kind: bug
    silent: false
    step: dynamo
    when: {cell: rnn, expect.fused: true}
    error: {stage: export, code: fusion}
    reason: nn.RNN is exported as unrolled products, and not as ONNX's RNN node.

  - id: torchscript-projection
    kind: limit
    silent: false
    step: torchscript
    when: {projection: {not: null}}
    error: {<<: *raised-in-export, exception: SymbolicValueError, match: LSTMs with projections}
    reason: An LSTM with proj_size cannot be exported.

  - id: torchscript-padding-value
    kind: bug
    silent: true
    step: torchscript
    when: {<<: *masked, options.torch.padding_value: {not: 0}}
    fault: padding_zeroed
    link: https://github.com/pytorch/pytorch/issues/28423
    reason: The padding_value of pad_packed_sequence is dropped in silence, so padded steps hold zeros.

  - id: torchscript-total-length
    kind: bug
    silent: true
    step: torchscript
    when: &no-total-length {<<: *masked, returns: sequence, options.torch.omit: {has: total_length}}
    error: &padded-length {stage: run, code: wrong-shape, tensor: output, shape: padded-length}
    sometimes: true  # only where no row is full
    reason: >-
      Without total_length, pad_packed_sequence ends its output with the longest row. The exported graph gives as many
      steps as its input has.

  - id: torchscript-block-on-packed-data
    kind: limit
    silent: false
    step: torchscript
    when: *stays-packed
    error: {<<: *raised-in-export, exception: RuntimeError, match: these operations must occur in pairs}
    sometimes: true  # for dropout, or to merge directions, the sequence is unpacked all the same
    reason: A model that applies a layer to the data of a packed sequence, between two recurrent layers, cannot be exported.

  - id: torchscript-packed-state-only
    kind: bug
    silent: false
    step: torchscript
    when: {<<: *masked, returns: last}
    error: {<<: *raised-in-export, exception: [RuntimeError, IndexError], match: '\bvector\b'}
    sometimes: true
    reason: A model that packs its sequences and uses only the final state fails to export, on an internal range check.

  - id: torchscript-constant-fill
    kind: bug
    silent: false
    step: torchscript
    when: {options.onnx.opset: [7, 8], initial_state: zeros, chunks: 1, malformed: [null, features]}
    error: {stage: load, code: raised, match: ConstantFill}
    reason: >-
      At opsets 7 and 8, a layer with no initial state exports without complaint, as a graph with an operator,
      ConstantFill, that ONNX has since removed.

  - id: torchscript-packed-old-opset
    kind: limit
    silent: false
    step: torchscript
    when:
      - {<<: *masked, options.onnx.opset: [7, 8]}
      - {<<: *masked, options.onnx.opset: 9, traced_at: {not: null}}
    error:
      - {<<: *raised-in-export, exception: OnnxExporterError, match: "arange, which is not implemented for opset"}
      - {<<: *raised-in-export, exception: SymbolicValueError, match: "operator Sort, input size not accessible"}
    sometimes: true  # not where the rows come sorted, with enforce_sorted
    reason: A model that packs unsorted sequences cannot be exported before opset 9, or with a dynamic batch before 10.

  - id: torchscript-sorts-integers
    kind: bug
    silent: false
    step: torchscript
    when:
      - {<<: *masked, options.onnx.opset: 9, traced_at: null}
      - {<<: *masked, options.onnx.opset: 10}
    error: {stage: load, code: raised, match: 'tensor\(int64\).*operator \(TopK\)'}
    sometimes: true  # not where the rows come sorted, with enforce_sorted
    reason: >-
      At opsets 9 and 10, a model that packs unsorted sequences exports without complaint, as an invalid graph. It sorts
      the lengths with TopK, which takes integers only from opset 11.

  # ONNX Runtime
  - id: ort-float64
    kind: limit
    silent: false
    step: ort
    when:
      - {dtype: float64, cell: [lstm, gru]}
      - {dtype: float64, route: {not: {has: dynamo}}}  # dynamo unrolls nn.RNN
    error:
      - {<<: *raised-in-run, match: "(LSTM|GRU) operator does not support double yet"}
      - {stage: load, code: raised, exception: NotImplemented, match: 'an implementation for RNN\('}
    link: https://github.com/microsoft/onnxruntime/issues/28339
    reason: The recurrent operators have no float64 kernels, though the specification has that type.

  - id: ort-batch-major
    kind: limit
    silent: false
    step: ort
    targets: [onnx+ort]
    when: {options.onnx.layout: 1}
    error:
      - {stage: load, code: raised, match: 'Batchwise recurrent operations \(layout == 1\)'}
      # Older releases swallow that in the step before quantisation, and then miss the file that it should have made.
      - {stage: load, code: raised, match: 'Unable to open proto file.*pre\.quant.*optimized\.onnx'}
    link: https://github.com/microsoft/onnxruntime/pull/7687
    reason: A recurrent node with layout=1 is refused.

  - id: ort-gru-no-steps
    kind: bug
    silent: false
    step: ort
    when: {cell: gru, steps: 0}
    error: {stage: run, code: died, status: -6}
    reason: A GRU over no steps aborts the process.

  - id: ort-rnn-no-steps
    kind: bug
    silent: false
    step: ort
    versions: {onnxruntime: "<1.26"}
    free: {onnxruntime: "1.26.0 to 1.32.0"}
    when: {cell: rnn, steps: 0}
    error: {stage: run, code: died, status: -11}
    link: https://github.com/microsoft/onnxruntime/pull/28052
    reason: An RNN over no steps ends in a segmentation fault.

  - id: ort-rnn-empty-row
    kind: bug
    silent: true
    step: ort
    targets: [onnx+ort]
    versions: {onnxruntime: "<1.26"}
    free: {onnxruntime: "1.26.0 to 1.32.0"}
    when: {cell: rnn, lengths: {max: 0}}
    error: {stage: run, code: state-without-steps}
    sometimes: true
    link: https://github.com/microsoft/onnxruntime/pull/28052
    reason: An RNN returns whatever lies in memory as the final state of a row of length 0.

  - id: ort-quantized-lstm-invalid
    kind: bug
    silent: false
    step: ort
    versions: {onnxruntime: "<1.19"}
    free: {onnxruntime: 1.19.2}
    when: {quantize: dynamic, cell: lstm}
    sometimes: true  # it takes an LSTM node, at opset 14 or later
    error: {stage: load, code: raised, match: "Unrecognized attribute: layout for operator DynamicQuantizeLSTM"}
    reason: >-
      quant_pre_process writes out an LSTM's default layout, and quantize_dynamic copies that to an operator that has
      no such attribute, so the quantised graph cannot be loaded.

  - id: ort-quantized-ignores-layout
    kind: bug
    silent: true
    step: ort
    targets: [onnx+ort]
    when: {quantize: dynamic, cell: lstm, options.onnx.layout: 1}
    error:
      - {stage: run, code: wrong-shape, match: 'has shape \(.*, (\d+)\); it should be \(.*, \1\)'}
      - {<<: *raised-in-run, match: "DynamicQuantizeLSTM node.*Input (initial_h|sequence_lens) must have shape"}
    reason: quantize_dynamic drops layout=1 from an LSTM, which then runs with the batch taken for time.

  - id: ort-state-after-no-steps
    kind: bug
    silent: true
    step: ort
    when:
      - {cell: [lstm, rnn], steps: 0, initial_state: random}
      - {cell: lstm, steps: 0}  # c is never written, so it is zero only by luck
    error: {stage: run, code: state-without-steps}
    sometimes: true
    link: https://github.com/microsoft/onnxruntime/pull/749
    reason: After no steps, an LSTM or RNN returns zeros or unwritten memory as its state, and not the initial one.

  - id: ort-empty-row
    kind: gap
    silent: true
    step: ort
    targets: [onnx+ort, torchscript+ort]
    when:
      - {lengths: {max: 0}}
      - {<<: *masked, chunks: {min: 2}}
    fault: empty_row_state_zeroed
    link: https://github.com/onnx/onnx/issues/1674
    reason: >-
      A row of length 0 ends with a zero state and not its initial one, so a stream loses the state of a row that
      has finished. The specification does not say which is right; Keras keeps the state.

  - id: ort-default-alpha
    kind: bug
    silent: true
    step: ort
    targets: [onnx+ort]
    when:
      - {options.onnx.omit: {has: activation_alpha}, activation: [affine, thresholded_relu]}
      - {options.onnx.omit: {has: activation_alpha}, gate_activation: [affine, thresholded_relu]}
    fault: default_alpha_zeroed
    where: ""
    sometimes: true  # alpha is left out only where every activation has its default
    reason: Without activation_alpha, Affine and ThresholdedRelu take an alpha of 0. The specification's default is 1.

  - id: ort-rnn-default-parameters
    kind: bug
    silent: true
    step: ort
    targets: [onnx+ort]
    versions: {onnxruntime: "<1.29"}
    free: {onnxruntime: "1.29.0, 1.32.0"}
    when: {cell: rnn, options.onnx.omit: {has: activation_alpha}, activation: [leaky_relu, elu, hard_sigmoid]}
    fault: default_parameters_zeroed
    where: ""
    sometimes: true  # a parameter is left out only where it has its default
    reason: Without activation_alpha and activation_beta, an RNN takes 0 for those of LeakyRelu, Elu and HardSigmoid.

  - id: ort-needs-hidden-size
    kind: gap
    silent: false
    step: ort
    targets: [onnx+ort]
    when: &no-hidden-size {options.onnx.omit: {has: hidden_size}}
    error: {stage: load, code: raised, exception: [Fail, RuntimeException], match: 'GetAttr\("hidden_size"'}
    reason: A node without hidden_size is refused. The specification makes it optional, and gives it no default.

  - id: ort-cell-state-not-clipped
    kind: gap
    silent: true
    step: ort
    when: {cell: lstm, clip: {not: null}}
    fault: cell_state_not_clipped
    where: ""
    reason: >-
      clip bounds the input of each gate, but not the cell state on its way into the output's activation. The
      specification says that it applies to the input of activations, and its equations do not show where.

  - id: ort-softplus-overflows
    kind: bug
    silent: true
    step: ort
    targets: [onnx+ort, keras+ort]
    when: [{activation: softplus}, {gate_activation: softplus}]
    fault: softplus_overflows
    where: ""
    sometimes: true
    reason: Softplus in a recurrent node overflows for an input above 88, where its value is simply that input.

  - id: ort-float16-optimiser-crash
    kind: bug
    silent: false
    step: ort
    versions: {onnxruntime: ">=1.23"}
    free: {onnxruntime: "1.17.3, 1.22.1"}
    when:
      - {dtype: float16, options.onnx.optimize: true, head: {not: null}, returns: sequence, traced_at: {not: null}}
      - {dtype: float16, options.onnx.optimize: true, cell: rnn, route: {has: dynamo}}
    error: {stage: load, code: died, status: -11}
    sometimes: true
    reason: Optimising a float16 graph in which a Transpose feeds a matrix product ends in a segmentation fault.

  # onnx.reference
  - id: onnxref-ignores-lengths
    kind: bug
    silent: true
    step: onnxref
    targets: [onnx+onnxref, torchscript+onnxref]
    when: *masked
    fault: mask_ignored
    where: ""
    reason: sequence_lens is accepted and ignored.

  - id: onnxref-ignores-clip
    kind: bug
    silent: true
    step: onnxref
    targets: [onnx+onnxref]
    when: {clip: {not: null}}
    fault: clip_ignored
    reason: clip is accepted and ignored.

  - id: onnxref-ignores-activations
    kind: bug
    silent: true
    step: onnxref
    when:
      - {target: {not: keras+onnxref}, cell: [lstm, gru], activation: {not: tanh}}
      - {target: {not: keras+onnxref}, cell: [lstm, gru], gate_activation: {not: sigmoid}}
      # Of Keras' layers, only those that tf2onnx can make a recurrent node of.
      - {<<: *keras-fusable, activation: [sigmoid, relu]}
      - {<<: *keras-fusable, gate_activation: [tanh, relu, hard_sigmoid]}
      # The export folds factors of 1 away, which leaves tanh.
      - {<<: *keras-fusable, cell: lstm, gate_activation: scaled_tanh, gate_activation.alpha: 1, gate_activation.beta: 1}
    fault: activations_ignored
    reason: The activations of an LSTM or a GRU are accepted and ignored.

  - id: onnxref-ignores-coupling
    kind: bug
    silent: true
    step: onnxref
    targets: [onnx+onnxref]
    when: {coupled_gates: true}
    fault: coupled_gates_ignored
    reason: input_forget is accepted and ignored.

  - id: onnxref-rnn-activations
    kind: bug
    silent: false
    step: onnxref
    targets: [onnx+onnxref, torchscript+onnxref]
    when: {cell: rnn, activation: {not: [tanh, affine]}}
    error: {stage: load, code: raised, exception: RuntimeError, match: Unknown activation function}
    reason: An RNN refuses every activation but Tanh and Affine, even Relu.

  - id: onnxref-default-affine
    kind: bug
    silent: false
    step: onnxref
    targets: [onnx+onnxref]
    when:
      - {cell: rnn, activation: affine, activation.alpha: [null, 1], options.onnx.omit: {has: activation_alpha}}
      - {cell: rnn, activation: affine, activation.beta: [null, 0], options.onnx.omit: {has: activation_beta}}
    error: {<<: *raised-in-run, exception: TypeError, match: "unsupported operand type.* and 'NoneType'"}
    reason: An RNN whose Affine is left to its default alpha or beta computes with None, and raises.

  - id: onnxref-extra-state
    kind: bug
    silent: true
    step: onnxref
    when: {malformed: state_layers}
    error: {stage: run, code: malformed-accepted}
    sometimes: true
    reason: An initial state with too many directions is accepted, and the extra one is dropped.

  - id: onnxref-loop
    kind: bug
    silent: true
    step: onnxref
    targets: [keras+onnxref]
    when: {options.keras.unroll: false}
    error:
      - {<<: *raised-in-run, exception: RuntimeError, match: 'Inconsistent permutation \[1, 0, 2\] with shape \(\d+, \d+\)'}
      - {<<: *raised-in-run, exception: ValueError, match: "Concat: axis 1 is out of range for input rank 1"}
      - {stage: run, code: wrong-shape, tensor: output, shape: first-axis-lost}
      - {<<: *raised-in-run, exception: ValueError, match: 'non-broadcastable output operand with shape \(\d+,\)'}
      - {<<: *raised-in-run, exception: ValueError, match: 'cannot reshape array of size \d+ into shape \(\d+,\d+,\d+\)'}
    fault: rows_read_as_steps
    sometimes: true
    reason: >-
      A Loop joins its steps along the batch axis and not along a new one. Most of Keras' exports then cannot run, and
      in a stack that returns its last step, the layer above reads the rows as steps and gives wrong numbers.

  - id: onnxref-no-scatter
    kind: bug
    silent: false
    step: onnxref
    targets: [torchscript+onnxref]
    when: {<<: *masked, options.onnx.opset: [9, 10]}
    error: {stage: load, code: raised, exception: RuntimeImplementationError, match: "implementation for operator 'Scatter'"}
    sometimes: true  # not where the rows come sorted, with enforce_sorted
    reason: There is no Scatter, with which a graph of opset 9 or 10 puts the sorted rows of a packed batch back in order.

  - id: onnxref-float16-affine
    kind: bug
    silent: false
    step: onnxref
    targets: [onnx+onnxref]
    when: {cell: rnn, activation: affine, dtype: float16, returns: last, head: {not: null}}
    error: {<<: *raised-in-run, exception: RuntimeTypeError, match: "Input type mismatch: float32 != float16"}
    reason: A float16 RNN with the Affine activation returns its state in float32, which the next node refuses.

  - id: onnxref-no-steps
    kind: bug
    silent: false
    step: onnxref
    when: {steps: 0}
    error: {<<: *raised-in-run, exception: ValueError, match: need at least one array to stack}
    reason: A sequence of no steps fails inside NumPy.

  # Saved Keras models, and XLA
  - id: keras-h5-operation-unknown
    kind: bug
    silent: false
    step: reload
    versions: {keras: ">=3"}
    free: {keras: 2.15.0}
    when: {options.keras.file: h5, layers: {min: 2}, direction: reverse, lengths: null}
    error: {stage: load, code: raised, exception: ValueError, match: "Unknown layer: 'Flip'"}
    reason: >-
      A model with a keras.ops function between its layers, such as the flip after a go_backwards layer, is saved to
      .h5 without complaint, and cannot be loaded.

  - id: keras-h5-masking-unknown
    kind: bug
    silent: false
    step: keras-save
    versions: {keras: ">=3,<3.16"}
    free: {keras: "2.15.0, 3.16.0"}
    when:
      - {<<: *implicit-mask, options.keras.file: h5, carry: layer}
      - {<<: *implicit-mask, options.keras.file: h5, initial_state: zeros, chunks: 1, malformed: [null, features]}
    error: {stage: load, code: raised, exception: ValueError, match: "Unknown layer: 'NotEqual'"}
    reason: A functional model with a Masking layer is saved to .h5 without complaint, and cannot be loaded.

  - id: keras2-bfloat16-file
    kind: bug
    silent: false
    step: reload
    versions: {keras: "<3"}
    free: {keras: "3.10.0, 3.16.0"}
    when: {dtype: bfloat16, options.keras.mixed_precision: false, options.keras.file: keras}
    error: {stage: load, code: raised, exception: ValueError, match: No cast function available}
    reason: A model with bfloat16 weights is saved to a .keras file without complaint, and cannot be loaded.

  - id: keras2-h5-custom-activation
    kind: bug
    silent: false
    step: reload
    versions: {keras: "<3"}
    free: {keras: "3.10.0, 3.16.0"}
    when:
      - {options.keras.file: h5, activation: [affine, leaky_relu, thresholded_relu, scaled_tanh, hard_sigmoid, elu]}
      - {options.keras.file: h5, gate_activation: [affine, leaky_relu, thresholded_relu, scaled_tanh, hard_sigmoid, elu]}
    error: {stage: load, code: raised, exception: ValueError, match: "Unknown activation function: 'function'"}
    sometimes: true  # with some parameters, these are built in
    reason: A recurrent layer with a registered activation of the user's own is saved to .h5, and cannot be loaded.

  # LiteRT
  - id: litert-plainest-call-cannot-run
    kind: bug
    silent: false
    step: keras-litert
    when:
      - {options.litert.signature: false, options.keras.unroll: false}
      - {options.keras.omit: {has: input_signature}, options.keras.unroll: false}
    error: &needs-flex {<<: *raised-in-run, exception: RuntimeError, match: "FlexTensorListReserve. failed to prepare"}
    reason: >-
      With no input_signature, the export makes the batch dynamic even where the model fixes it, and writes a file
      that needs TensorFlow's own operators, which LiteRT's interpreter does not have.

  - id: litert-dynamic-batch
    kind: bug
    silent: false
    step: keras-litert
    when:
      - {options.litert.signature: true, options.keras.unroll: false, traced_at.batch: {differs_from: batch}}
      - {<<: *distributed-head, traced_at: {not: null}}
      - {<<: *distributed-between, traced_at: {not: null}}
      - {<<: [*distributed-head, *stream]}
      - {<<: [*distributed-between, *stream]}
    error: *needs-flex
    sometimes: true  # not where a stream's chunks are even
    reason: >-
      A loop whose step has a dynamic shape is exported as a file that LiteRT's interpreter cannot run. That is a
      recurrent layer with a dynamic batch, or TimeDistributed with a dynamic time axis.

  - id: litert-reset-ignored
    kind: bug
    silent: true
    step: litert
    when: {carry: layer}
    error: {stage: run, code: reset-ignored}
    sometimes: true
    reason: >-
      reset_all_variables() leaves the state of a stateful layer as it is, so a new sequence starts from the end of
      the one before. Only a new interpreter starts from zeros.

  - id: litert-softplus-overflows
    kind: bug
    silent: true
    step: keras-litert
    when: [{activation: softplus}, {gate_activation: softplus}]
    fault: softplus_overflows
    where: ""
    sometimes: true
    reason: Softplus is exported as log(exp(x) + 1), which is infinite above 88, where its value is simply x.

  # OpenVINO
  - id: openvino-dynamic-ignores-lengths
    kind: bug
    silent: true
    step: openvino
    targets: [onnx+openvino, torchscript+openvino, torch-ir+openvino]
    when:  # with clip or other activations, it runs the layer as a loop, which heeds them
      - {<<: *masked, traced_at: {not: null}, clip: null, activation: tanh, gate_activation: sigmoid}
      - {<<: *masked, traced_at: {not: null}, clip: null, cell: rnn, activation: [sigmoid, relu]}
      - {<<: *masked, target: torch-ir+openvino, options.openvino.omit: {has: input}}  # which makes every axis dynamic
    fault: mask_ignored
    where: ""
    reason: With a dynamic batch or time axis, the lengths of the rows are accepted and ignored.

  - id: openvino-ignores-peepholes
    kind: bug
    silent: true
    step: openvino
    when: {peepholes: true}
    fault: peepholes_ignored
    where: ""
    reason: The peepholes of an ONNX LSTM are accepted and ignored.

  - id: openvino-ignores-coupling
    kind: bug
    silent: true
    step: openvino
    when: {coupled_gates: true}
    fault: coupled_gates_ignored
    where: ""
    reason: input_forget is accepted and ignored.

  - id: openvino-empty-row
    kind: gap
    silent: true
    step: openvino
    targets: [onnx+openvino, torchscript+openvino]
    when:
      - {lengths: {max: 0}}
      - {<<: *masked, chunks: {min: 2}}
    fault: empty_row_state_zeroed
    link: https://github.com/onnx/onnx/issues/1674
    reason: >-
      A row of length 0 ends with a zero state and not its initial one, as in ONNX Runtime, so a stream loses the
      state of a row that has finished.

  - id: openvino-cell-state-not-clipped
    kind: gap
    silent: true
    step: openvino
    when: {cell: lstm, clip: {not: null}}
    fault: cell_state_not_clipped
    where: ""
    reason: As in ONNX Runtime, clip bounds the input of each gate of an ONNX LSTM, but not the cell state.

  - id: openvino-activations
    kind: bug
    silent: false
    step: openvino
    targets: [onnx+openvino]
    when:
      - {activation: {not: [tanh, sigmoid, relu]}}
      - {gate_activation: {not: [tanh, sigmoid, relu]}}
    error: {stage: load, code: raised, exception: RuntimeError, match: (Unknown|Unsupported) activation function}
    reason: An ONNX recurrent node with any activation but Tanh, Sigmoid and Relu is read, and then fails to compile.

  - id: openvino-float-tokens-rounded
    kind: bug
    silent: true
    step: openvino
    when: {arithmetic: native, vocabulary: {min: 258}, options.keras.tokens: float32}
    targets: [keras*]
    fault: tokens_rounded
    sometimes: true  # only on a processor with bfloat16, and not in every graph
    reason: >-
      By default an input of float32 is rounded to bfloat16 before it is cast to integers, so a token above 256 looks up
      another word. Keras' Input is float32 unless it is told otherwise.

  - id: openvino-loop
    kind: bug
    silent: false
    step: openvino
    targets: [keras+openvino]
    versions: {openvino: ">=2026"}
    free: {openvino: 2025.4.1}
    when: {options.keras.unroll: false}
    error: {stage: load, code: raised, exception: RuntimeError, match: loop body graph canonical inputs size}
    sometimes: true  # not where tf2onnx fuses an LSTM
    reason: The Loop that Keras exports for a GRU, a SimpleRNN or a masked LSTM is refused.

  - id: openvino-ignores-layout
    kind: bug
    silent: true
    step: openvino
    targets: [onnx+openvino]
    versions: {openvino: "<2026.5"}
    free: {openvino: 2026.5.1}
    when: {options.onnx.layout: 1}
    error:
      - {stage: load, code: raised, exception: RuntimeError, match: Dimension `batch_size` is not matched}
      - {stage: run, code: wrong-shape, match: 'has shape \(.*, (\d+)\); it should be \(.*, \1\)'}
    link: https://github.com/openvinotoolkit/openvino/issues/37819
    reason: layout=1 is accepted and ignored, so the batch is taken for time.

  - id: openvino-needs-hidden-size
    kind: gap
    silent: false
    step: openvino
    targets: [onnx+openvino]
    when: *no-hidden-size
    error: {stage: load, code: raised, exception: RuntimeError, match: "Any was not initialized|unknown attribute 'hidden_size'"}
    reason: A node without hidden_size is refused. The specification makes it optional, and gives it no default.

  - id: openvino-no-steps
    kind: bug
    silent: false
    step: openvino
    when: {steps: 0}
    error:
      - {stage: load, code: raised, exception: RuntimeError, match: could not create a primitive descriptor for}
      - {stage: load, code: raised, exception: RuntimeError, match: "in_out_elements_equal.*opset1::Transpose y"}
    reason: A recurrent node over no steps fails to compile, inside oneDNN or as its output is reshaped.

  - id: openvino-state-after-no-steps
    kind: bug
    silent: true
    step: openvino
    when: {steps: 0, traced_at: {not: null}}
    error:
      - {stage: run, code: state-without-steps}
      - {stage: run, code: wrong-shape, tensor: output, match: 'has shape \(\d+, 0, 1\); it should be \(\d+, 0, '}
      - {stage: run, code: wrong-shape, match: 'has shape \(0, (0, )?(\d+)\); it should be \(\d+, (0, )?\2\)'}
    sometimes: true
    reason: >-
      With a dynamic time axis, the state after no steps is unwritten memory, and not the initial one. A converted
      Keras layer returns an empty sequence of width 1 or, in 2025.4, outputs with no rows.

  - id: openvino-errors-swallowed
    kind: bug
    silent: true
    step: openvino
    when:
      - {malformed: {not: null}, traced_at: {not: null}}
      - {malformed: {not: null}, target: torch-ir+openvino, options.openvino.omit: {has: input}}
    error: {stage: run, code: malformed-accepted}
    sometimes: true
    reason: >-
      With INFERENCE_NUM_THREADS set to 1, a model with dynamic axes does not raise on an input of the wrong shape. It
      returns empty tensors, or the outputs of the call before.

  - id: ovc-torch-padding-value
    kind: bug
    silent: true
    step: ovc-torch
    when: {<<: *masked, options.torch.padding_value: {not: 0}}
    fault: padding_zeroed
    reason: The padding_value of pad_packed_sequence is dropped in silence, so padded steps hold zeros.

  - id: ovc-torch-total-length
    kind: bug
    silent: true
    step: ovc-torch
    when: *no-total-length
    error: *padded-length
    sometimes: true  # only where no row is full
    reason: >-
      Without total_length, pad_packed_sequence ends its output with the longest row. The converted model gives as many
      steps as its input has.

  - id: ovc-torch-packed-sequence
    kind: bug
    silent: false
    step: ovc-torch
    when:
      - {<<: *masked, cell: [gru, rnn]}
      - {<<: *masked, returns: last}
      - *stays-packed
    error: {<<: *raised-in-export, exception: OpConversionFailure, match: "Conversion is failed for: .*prim::PackPadded"}
    reason: A packed sequence converts only through an LSTM whose output is padded again at once.

  - id: ovc-torch-projection
    kind: bug
    silent: false
    step: ovc-torch
    when: {projection: {not: null}}
    error:
      - &weights-miscounted
        {<<: *raised-in-export, exception: OpConversionFailure, match: Unexpected length of list with weights}
      - {<<: *raised-in-export, exception: OpConversionFailure, match: "Argument shapes are inconsistent.*aten::lstm"}
    reason: An LSTM with proj_size cannot be converted.

  - id: ovc-torch-no-bias
    kind: bug
    silent: false
    step: ovc-torch
    versions: {openvino: "<2026.4"}
    free: {openvino: "2026.4.1, 2026.5.1"}
    when: {bias: false}
    error: *weights-miscounted
    sometimes: true
    reason: A module without biases cannot be converted where all of its matrices have one shape.

  - id: ovc-tensorflow-loses-state
    kind: bug
    silent: true
    step: ovc-tensorflow
    when: {carry: layer, chunks: {min: 2}}
    fault: state_not_carried
    reason: A stateful Keras model converts without complaint, and then starts every call from zeros.

  - id: ovc-tensorflow-bfloat16
    kind: bug
    silent: false
    step: ovc-tensorflow
    when: [{dtype: bfloat16}, {options.keras.mixed_precision: mixed_bfloat16}]
    error:
      - {<<: *raised-in-export, exception: OpConversionFailure, match: unknown element type bf16}
      - {<<: *raised-in-export, exception: RuntimeError, match: "bf16.*Cannot get length of dynamic dimension"}
      - {<<: *raised-in-export, exception: RuntimeError, match: 'bf16\[\].*Scalars are not supported as MatMul inputs'}
    sometimes: true  # some models that take their state have no such constant
    reason: A SavedModel that has a bfloat16 constant, such as a layer's zero state, cannot be converted.

  # OpenCV
  - id: opencv-lstm-ignores-lengths
    kind: bug
    silent: true
    step: opencv
    targets: [onnx+opencv, torchscript+opencv]
    when: {<<: *masked, cell: lstm}
    fault: mask_ignored
    where: ""
    reason: An LSTM accepts sequence_lens and ignores it, though a GRU and an RNN honour it.

  - id: opencv-lstm-ignores-clip
    kind: bug
    silent: true
    step: opencv
    targets: [onnx+opencv]
    when: {cell: lstm, clip: {not: null}}
    fault: clip_ignored
    where: ""
    reason: An LSTM accepts clip and ignores it.

  - id: opencv-ignores-coupling
    kind: bug
    silent: true
    step: opencv
    targets: [onnx+opencv]
    when: {coupled_gates: true}
    fault: coupled_gates_ignored
    where: ""
    reason: input_forget is accepted and ignored.

  - id: opencv-batch-major-lstm-state
    kind: bug
    silent: true
    step: opencv
    targets: [onnx+opencv]
    when: {cell: lstm, options.onnx.layout: 1, direction: {has: bidirectional}, initial_state: random}
    fault: initial_state_reshaped
    reason: A bidirectional LSTM with layout=1 reads its initial state as if it had layout=0, so rows get each other's.

  - id: opencv-extra-state
    kind: bug
    silent: true
    step: opencv
    when:
      - {malformed: state_layers, cell: lstm}
      - {malformed: state_layers, cell: rnn, route: {has: dynamo}}
      - {malformed: state_layers, cell: rnn, target: keras+opencv}
    error: {stage: run, code: malformed-accepted}
    sometimes: true
    reason: An initial state with too many directions is accepted, whatever shape the graph declares.

  - id: opencv-gru-second-call
    kind: bug
    silent: false
    step: opencv
    targets: [onnx+opencv]
    when:
      cell: gru
      batch: {min: 2}
      initial_state: zeros
      chunks: 1
      malformed: [null, features]
    error: {<<: *raised-in-run, exception: error, match: Initial hidden state blob has incorrect dimensions}
    reason: A GRU with no initial_h and a batch of two or more runs once, and raises on every later call.

  - id: opencv-batch-major-gru
    kind: bug
    silent: false
    step: opencv
    targets: [onnx+opencv]
    when: {cell: gru, options.onnx.layout: 1, batch: {min: 2}}
    error: {<<: *raised-in-run, exception: error, match: Reshaping of n-dimensional non-continuous matrices}
    reason: A GRU with layout=1 fails as it writes its output.

  - id: opencv-activations
    kind: limit
    silent: false
    step: opencv
    targets: [onnx+opencv, keras+opencv]
    when:
      - {cell: lstm, activation: {not: [tanh, sigmoid]}}
      - {cell: lstm, gate_activation: {not: [tanh, sigmoid]}}
      - {cell: gru, activation: {not: tanh}}
      - {cell: gru, gate_activation: {not: sigmoid}}
      - {cell: rnn, activation: {not: [tanh, sigmoid, relu]}}
    error:
      stage: load
      code: raised
      exception: RuntimeError
      match: 'empty network: (Activation function \[\w+\]|GRU: activation) .*is not supported'
    sometimes: true
    reason: >-
      An LSTM takes only Tanh and Sigmoid, an RNN those and Relu, and a GRU only its defaults. With any other
      activation, readNetFromONNX returns an empty network.

  - id: opencv-bidirectional-lstm-activations
    kind: bug
    silent: false
    step: opencv
    when:
      - {target: keras+opencv, cell: lstm, direction: {has: bidirectional}, options.keras.unroll: false}
      - {target: onnx+opencv, cell: lstm, direction: {has: bidirectional}, activation: {not: tanh}}
      - {target: onnx+opencv, cell: lstm, direction: {has: bidirectional}, gate_activation: {not: sigmoid}}
    error: {stage: load, code: raised, exception: RuntimeError, match: 'empty network: activations.size\(\) == 3'}
    reason: >-
      A bidirectional LSTM that lists its six activations is refused, even if they are the defaults, as in Keras'
      export of Bidirectional(LSTM).

  - id: opencv-loop
    kind: bug
    silent: false
    step: opencv
    targets: [keras+opencv]
    when: {options.keras.unroll: false}
    # One graph can trip either assertion.
    error: {<<: *raised-in-run, exception: error, match: "fromBuf >= 0 in function 'shareBuffer'|bufidx >= 0 in function 'argTensor'"}
    sometimes: true
    reason: The Loop that Keras' export makes of a SimpleRNN, and of many other layers, fails as buffers are assigned.

  - id: opencv-reverse-sequence
    kind: bug
    silent: false
    step: opencv
    targets: [keras+opencv]
    when: {direction: {has: [reverse, bidirectional]}}
    error: {stage: load, code: raised, exception: RuntimeError, match: "empty network: its log says why"}
    sometimes: true
    reason: There is no ReverseSequence, which Keras' export uses for a backward layer that it does not fuse.

  - id: opencv-float64
    kind: limit
    silent: false
    step: opencv
    when:
      - {dtype: float64, cell: rnn, route: {not: {has: dynamo}}}
      - {dtype: float64, head.activation: softmax}
    error:
      - {<<: *raised-in-run, exception: error, match: RNN supports FP32 only}
      - {<<: *raised-in-run, exception: error, match: "== CV_32F in function 'softmax_'"}
    reason: RNN and Softmax have no float64 kernels, though LSTM and GRU do.

  - id: opencv-float16-dynamic-gru
    kind: bug
    silent: false
    step: opencv
    targets: [torchscript+opencv]
    when:
      - {dtype: [float16, bfloat16], traced_at: {not: null}, initial_state: zeros}
      - {<<: *masked, dtype: [float16, bfloat16], initial_state: zeros}
    error:
      - {<<: *raised-in-run, exception: error, match: "type == B.type.. in function 'gemm'"}
      - {stage: run, code: died, status: [-6, -11]}
    sometimes: true
    reason: >-
      A 16-bit zero state that is made for a dynamic or packed batch stays 16-bit, while the layer computes in float32.
      A GRU or an RNN fails on a product of two types. An LSTM overruns its buffers, and dies or returns whatever lies
      in memory, which no entry can excuse.

  - id: opencv-16-bit-layer-norm
    kind: bug
    silent: false
    step: opencv
    when: {dtype: [float16, bfloat16], between: layer_norm}
    error: {<<: *raised-in-run, exception: error, match: "fastNorm: scale must match input type"}
    sometimes: true  # it takes the LayerNormalization node
    reason: A 16-bit LayerNormalization fails, since its input is widened to float32 and its scale is not.

  - id: opencv-float64-activation-dropped
    kind: bug
    silent: true
    step: opencv
    when:
      - {dtype: float64, head.activation: [tanh, sigmoid, relu]}
      - {dtype: float64, between: dense}
    fault: float64_activation_dropped
    sometimes: true  # not where a Reshape lies between the two
    reason: In float64, an activation that follows a matrix product is fused into it, and then never applied.

  - id: opencv-float64-activations-in-float32
    kind: bug
    silent: true
    step: opencv
    when:
      - {dtype: float64, head.activation: [tanh, sigmoid]}
      - {dtype: float64, between: dense}
      - {dtype: float64, cell: rnn, route: {has: dynamo}}
    fault: activations_in_float32
    sometimes: true
    reason: The Tanh and Sigmoid nodes compute a float64 tensor in float32, so the result is right to only 7 digits.

  - id: opencv-lstm-needs-hidden-size
    kind: bug
    silent: true
    step: opencv
    targets: [onnx+opencv]
    when: {<<: *no-hidden-size, cell: lstm, units: {min: 2}}
    fault: output_never_written
    where: ""
    error:
      - {stage: run, code: wrong-shape, match: '_final has shape \(\d+, \d+, 1\)|output has shape \(\d+, [12]\)'}
      - {<<: *raised-in-run, exception: error, match: "Mat with locked size|the number of elements does not match"}
      - {stage: run, code: died, status: [-6, -11]}
    reason: >-
      An LSTM without hidden_size, which is optional, is taken to have one unit. Its output is all zeros, its states are
      one wide, and it writes outside its buffers.

  - id: opencv-omitted-output
    kind: bug
    silent: true
    step: opencv
    targets: [torch+opencv, onnx+opencv]
    when:
      - {target: torch+opencv, returns: last, cell: [lstm, gru]}
      - {target: onnx+opencv, returns: last, options.onnx.omit: {has: sequence_output}}
    fault: stale_output_read_as_input
    error:
      - {<<: *raised-in-run, exception: error, match: "'tensorToIntVec'|sequence_lens must have one entry"}
      # Where its size does not fit the biases, or the initial state ahead of the peepholes.
      - {<<: *raised-in-run, exception: error, match: "_colRange.end <= m.cols|_rowRange.end <= m.rows|different count of elements"}
      - {<<: *raised-in-run, exception: error, match: "a_size.width == len in function 'gemm'"}
    sometimes: true
    reason: >-
      Where a recurrent node leaves out its output Y, the next call finds that output in place of the optional inputs
      that nodes leave out. It raises, or takes that output for its lengths or biases and gives wrong numbers.

  - id: opencv-no-steps
    kind: bug
    silent: false
    step: opencv
    when: {steps: 0}
    error: {<<: *raised-in-run, exception: error, match: "dims <= 2 in function 'operator|nx > 0 in function 'repeat'"}
    reason: A sequence of no steps fails on an internal assertion.

  # tract
  - id: tract-ignores-reverse
    kind: bug
    silent: true
    step: tract
    targets: [onnx+tract]
    when: {direction: {has: reverse}}
    fault: backward_runs_forwards
    reason: direction="reverse" is accepted and ignored, so the layer runs forwards.

  - id: tract-ignores-activations
    kind: bug
    silent: true
    step: tract
    targets: [onnx+tract, torchscript+tract, keras+tract]
    when:
      - {activation: {not: tanh}, options.keras.unroll: false}
      - {gate_activation: {not: sigmoid}, options.keras.unroll: false}
    fault: activations_ignored
    where: ""
    reason: The activations are accepted and ignored, so even nn.RNN(nonlinearity="relu") computes tanh.

  - id: tract-ignores-clip
    kind: bug
    silent: true
    step: tract
    targets: [onnx+tract]
    when: {clip: {not: null}}
    fault: clip_ignored
    where: ""
    reason: clip is accepted and ignored.

  - id: tract-ignores-coupling
    kind: bug
    silent: true
    step: tract
    targets: [onnx+tract]
    when: {coupled_gates: true}
    fault: coupled_gates_ignored
    where: ""
    reason: input_forget is accepted and ignored.

  - id: tract-lstm-final-states
    kind: bug
    silent: false
    step: tract
    when:
      - {cell: lstm, batch: {min: 2}, initial_state: zeros, chunks: 1}
      - {cell: lstm, batch: {min: 2}, carry: layer}
    error: {<<: *raised-in-run, exception: TractError, match: Setting body inputs 1. Clashing resolution}
    sometimes: true
    reason: An LSTM that starts from zeros and returns both h and c cannot run on a batch of two or more.

  - id: tract-lengths
    kind: limit
    silent: false
    step: tract
    targets: [onnx+tract, torchscript+tract]
    when: *masked
    error: {stage: load, code: raised, exception: TractError, match: Non constant seq_len is not supported}
    reason: sequence_lens is refused as an input, so no padded batch can run.

  - id: tract-old-topk
    kind: bug
    silent: false
    step: tract
    targets: [torchscript+tract]
    when: {<<: *masked, options.onnx.opset: 9}
    error: {stage: load, code: raised, exception: TractError, match: "Topk Caused by.*Rules expect 2, node has 1"}
    sometimes: true  # not where the rows come sorted, with enforce_sorted
    reason: The TopK of opset 9, whose k is an attribute, is refused. The export of a packed batch sorts its rows with it.

  - id: tract-dynamic-batch
    kind: bug
    silent: false
    step: tract
    targets: [onnx+tract]
    when: {traced_at: {not: null}, initial_state: zeros, chunks: 1, malformed: [null, features], lengths: null}
    error: {stage: load, code: died, status: -6}
    reason: A recurrent node with a dynamic batch and no initial state aborts the process.

  - id: tract-dynamic-zeros
    kind: bug
    silent: false
    step: tract
    targets: [keras+tract]
    when:
      - {traced_at: {not: null}, initial_state: zeros}
      - {options.keras.omit: {has: input_signature}, initial_state: zeros}  # which leaves the batch dynamic
    error: {stage: load, code: raised, exception: TractError, match: "MultiBroadcastTo .*shape input is variable"}
    sometimes: true
    reason: The zero state that Keras' export makes for a dynamic batch is refused, as a tensor of unknown rank.

  - id: tract-two-names-for-the-batch
    kind: bug
    silent: false
    step: tract
    targets: [keras+tract]
    when:
      - {cell: lstm, traced_at: {not: null}, carry: caller, initial_state: random}
      - {cell: lstm, traced_at: {not: null}, carry: caller, chunks: {min: 2}}
    error: {stage: load, code: raised, exception: TractError, match: 'LSTM Caused by.*unify Sym\(unk__\d+\) with Sym'}
    sometimes: true  # only where tf2onnx fuses the layer
    reason: >-
      Keras' export gives the dynamic batch of each input a name of its own. tract takes two names for two sizes, and
      refuses an LSTM that is given its state.

  - id: tract-dynamic-flip
    kind: bug
    silent: false
    step: tract
    targets: [torch+tract, torchscript+tract]
    when: {traced_at: {not: null}, direction: {has: reverse}}
    error: {stage: load, code: raised, exception: TractError, match: Streaming dimensions with strides}
    reason: A dynamic time axis cannot be flipped, since a Slice along it may have no step but 1.

  - id: tract-flip-after-reshape
    kind: bug
    silent: false
    step: tract
    targets: [torch+tract, torchscript+tract]
    when: {direction: {has: reverse}, between: dense, options.torch.reshape: true}
    error: {stage: load, code: raised, exception: TractError, match: "Downsample over .* (Reshape|AddAxis) .*Invalid axis"}
    sometimes: true
    reason: The optimiser fails as it moves a flip of the time axis across the Reshape that made that axis.

  - id: tract-dynamic-flatten
    kind: bug
    silent: false
    step: tract
    when:
      - {traced_at: {not: null}, options.onnx.gemm: true}
      - {<<: *masked, traced_at: {not: null}, returns: last, options.torch.last: output}
    error: {stage: load, code: raised, exception: TractError, match: "Flatten Caused by.*square of symbols"}
    sometimes: true  # Gemm needs no Flatten after the last step
    reason: >-
      Flatten cannot join a dynamic batch with a dynamic time axis, as it does ahead of a Gemm, or where each row's last
      real step is picked out.

  - id: tract-missing-operators
    kind: limit
    silent: false
    step: tract
    targets: [keras+tract]
    when: [{options.keras.unroll: false}, {direction: {has: [reverse, bidirectional]}}]
    error: {stage: load, code: raised, exception: TractError, match: 'Unimplemented\((Loop|ReverseSequence)\)'}
    sometimes: true
    reason: >-
      There is no Loop and no ReverseSequence, one of which Keras' export uses for nearly every layer that it does not
      fuse. That is every GRU, SimpleRNN and masked layer, unless it is unrolled.

  - id: tract-gru-of-one-unit
    kind: bug
    silent: false
    step: tract
    when: [{cell: gru, units: 1, layers: {min: 2}}, {cell: gru, features: 1}]
    error: {<<: *raised-in-run, exception: TractError, match: GruSeq Caused by. xw not contiguous}
    sometimes: true
    reason: A GRU whose input has one feature, as on top of a GRU of one unit, fails in its fused kernel.

  - id: tract-batch-major-bidirectional
    kind: bug
    silent: false
    step: tract
    targets: [onnx+tract]
    when: {options.onnx.layout: 1, direction: {has: bidirectional}}
    error:
      {stage: load, code: raised, exception: TractError, match: 'expected \d+,\d+,2,\d+,(F\d+) got \d+,\d+,1,\d+,\1'}
    reason: With layout=1, the two directions are joined along the time axis, and the graph is refused.

  - id: tract-float32-only
    kind: bug
    silent: false
    step: tract
    when: {dtype: [float16, float64]}
    error:
      - {stage: load, code: raised, exception: TractError, match: '(GRU|Gemm) ToTyped.*F(16|64) got \S+,F32'}
      - {stage: load, code: raised, exception: TractError, match: 'beta_c" Mul.*tensor is F32, accessed as F(16|64)'}
      - {stage: load, code: raised, exception: TractError, match: 'h0" Const.*substitute a \S+,F(16|64) by \S+,F32'}
      - {<<: *raised-in-run, exception: TractError, match: 'Setting body inputs.*got \S+,F32 .*match fact \S+,F(16|64)'}
      - {<<: *raised-in-run, exception: TractError, match: "(preactivations, got|Sigmoid does not support) F64"}
    sometimes: true
    reason: >-
      Many float16 and float64 graphs are refused: a GRU, a Gemm and a default zero state come out in float32, and the
      gates have no float64 kernels.

  - id: tract-open-slice
    kind: bug
    silent: false
    step: tract
    targets: [torch+tract]
    when: {options.onnx.optimize: false, direction: {has: bidirectional}, merge: [sum, mul, ave]}
    error: {stage: load, code: raised, exception: TractError, match: "StridedSlice Caused by.*Impossible to unify Val"}
    sometimes: true
    reason: >-
      A Slice to the end of an axis loses the last element if that end, INT64_MAX, went through a Cast. Only the shape
      that the graph declares makes this an error.

  - id: dynamo-declares-traced-length
    kind: bug
    silent: true
    step: dynamo
    versions: {torch: ">=2.13,<2.15"}
    free: {torch: 2.15.0}
    when:
      - {traced_at: {not: null}, cell: [lstm, gru], expect.declared_shapes: true}
      - {traced_at: {not: null}, cell: [lstm, gru], batch_order: batch_first, target: torch+tract}
    error:
      - {stage: export, code: declared-shape, tensor: output}
      - {stage: load, code: raised, exception: TractError, match: 'PermuteAxes Caused by.*unify Val.\d+. with Sym'}
    sometimes: true
    link: https://github.com/pytorch/pytorch/pull/193192
    reason: >-
      An LSTM or GRU with a dynamic time axis declares the traced length for its output. Most runtimes go by the
      tensor, but tract checks declarations and refuses the graph.

  - id: tract-no-steps
    kind: bug
    silent: false
    step: tract
    when: {steps: 0}
    error: {stage: load, code: raised, exception: TractError, match: Remove a non-1 axis}
    reason: A sequence of no steps fails in the optimiser.

  # Saved PyTorch models, and ExecuTorch
  - id: jit-traced-lstm-unchecked
    kind: bug
    silent: true
    step: jit-save
    when:
      cell: lstm
      traced_at: {not: null}
      malformed: {not: null}
      dtype: {not: float64}
      projection: null
      lengths: null
    error: {stage: run, code: malformed-accepted}
    sometimes: true  # whether oneDNN takes a 16-bit type depends on the processor
    reason: >-
      A traced LSTM returns numbers for an input or a state of the wrong size. Tracing drops the checks of nn.LSTM,
      and the oneDNN kernel has none.

  - id: export-no-dynamic-time
    kind: bug
    silent: false
    step: &torch-export [pt2-export, executorch-export]
    when: {traced_at.steps: {not: null}}
    error: {<<: *raised-in-export, exception: UserError, match: 'Constraints violated \(steps\).*constant'}
    link: https://github.com/pytorch/pytorch/issues/115092
    reason: torch.export fixes the length of a recurrent layer's input, so it refuses a dynamic time axis.

  - id: export-packed-sequence
    kind: bug
    silent: false
    step: *torch-export
    when: *masked
    error:
      - {<<: *raised-in-export, exception: GuardOnDataDependentSymNode}
      - {<<: *raised-in-export, exception: TypeError, match: "zeros.*but got FakeTensor"}
      - {<<: *raised-in-export, exception: Unsupported, match: skip function pack_padded_sequence}
    link: https://github.com/pytorch/pytorch/pull/186527
    reason: torch.export cannot export a model that packs its sequences.

  - id: executorch-gru-batch-frozen
    kind: bug
    silent: false
    step: executorch-export
    when:
      cell: gru
      traced_at.batch: {not: null, differs_from: batch}
      traced_at.steps: null
      batch_order: {not: unbatched}
    error:
      - {<<: *raised-in-run, exception: RuntimeError, match: 'execute\(\) failed with error 0x12'}
      - {<<: *raised-in-run, exception: RuntimeError, match: 'set_inputs\(\) .* failed with error 0x10'}
    reason: >-
      A GRU with a dynamic batch is lowered without complaint, as a program that runs only at the traced batch.
      An LSTM and an RNN keep the axis dynamic.

  # Flax
  - id: flax-empty-row-state
    kind: bug
    silent: true
    step: flax
    versions: {flax: ">=0.12"}
    when:
      - {lengths: {max: 0}}
      - {<<: *masked, chunks: {min: 2}}
    fault: empty_row_reads_padding
    reason: >-
      A row of length 0 comes back with the state after all of its padding, and not with its initial one. So a padded
      batch that is fed in chunks loses the final state of each row that ends before the last chunk.

  - id: flax-extra-state-axis
    kind: bug
    silent: true
    step: flax
    versions: {flax: ">=0.12"}
    when: {malformed: state_layers}
    error: {stage: run, code: malformed-accepted}
    sometimes: true
    reason: An initial carry with an extra leading axis is broadcast against the input, and the outputs gain that axis.
