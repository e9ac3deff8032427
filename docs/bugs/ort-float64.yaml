cases:
  - name: "ort-float64"
    cell: lstm
    features: 1
    units: 1
    dtype: float64
    batch: 1
    steps: 1
    targets: [onnx+ort]
