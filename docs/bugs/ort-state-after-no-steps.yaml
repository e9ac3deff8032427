cases:
  - name: "ort-state-after-no-steps"
    cell: lstm
    features: 1
    units: 1
    batch: 1
    steps: 0
    initial_state: random
    targets: [onnx+ort]
