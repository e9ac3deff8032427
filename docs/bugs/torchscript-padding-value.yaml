cases:
  - name: "torchscript-padding-value"
    cell: gru
    features: 1
    units: 1
    steps: 2
    lengths: [1]
    options: {torch: {padding_value: -1.0}}
    targets: [torchscript+ort]
