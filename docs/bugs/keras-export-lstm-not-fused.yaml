cases:
  - name: "keras-export-lstm-not-fused"
    cell: lstm
    features: 1
    units: 1
    batch: 1
    steps: 1
    expect: {fused: true}
    targets: [keras+ort]
