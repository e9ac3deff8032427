cases:
  - name: "ort-float16-optimiser-crash"
    cell: gru
    features: 1
    units: 1
    head: {units: 1}
    dtype: float16
    batch: 1
    steps: 1
    traced_at: {batch: 2, steps: 2}
    targets: [onnx+ort]
