cases:
  - name: "ort-rnn-empty-row"
    cell: rnn
    features: 1
    units: 1
    steps: 1
    initial_state: random
    lengths: [0]
    targets: [onnx+ort]
