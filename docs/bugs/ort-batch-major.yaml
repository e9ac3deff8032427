cases:
  - name: "ort-batch-major"
    cell: lstm
    features: 1
    units: 1
    batch: 1
    steps: 1
    options: {onnx: {layout: 1}}
    targets: [onnx+ort]
