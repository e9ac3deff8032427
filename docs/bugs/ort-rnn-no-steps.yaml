cases:
  - name: "ort-rnn-no-steps"
    cell: rnn
    features: 1
    units: 1
    batch: 1
    steps: 0
    targets: [onnx+ort]
