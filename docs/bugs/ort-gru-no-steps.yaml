cases:
  - name: "ort-gru-no-steps"
    cell: gru
    features: 1
    units: 1
    batch: 1
    steps: 0
    targets: [onnx+ort]
