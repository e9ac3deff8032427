cases:
  - name: "onnxref-float16-affine"
    cell: rnn
    features: 1
    units: 1
    activation: {alpha: 0.5, beta: 0.0, name: affine}
    returns: last
    head: {units: 1}
    dtype: float16
    batch: 1
    steps: 1
    targets: [onnx+onnxref]
