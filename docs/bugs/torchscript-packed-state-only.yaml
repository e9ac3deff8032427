cases:
  - name: "torchscript-packed-state-only"
    cell: gru
    features: 1
    units: 1
    returns: last
    steps: 1
    lengths: [1]
    targets: [torchscript+ort]
