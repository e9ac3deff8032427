cases:
  - name: "onnxref-rnn-activations"
    cell: rnn
    features: 1
    units: 1
    activation: relu
    batch: 1
    steps: 1
    targets: [onnx+onnxref]
