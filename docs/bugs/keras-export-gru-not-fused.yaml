cases:
  - name: "keras-export-gru-not-fused"
    cell: gru
    features: 1
    units: 1
    batch: 1
    steps: 1
    expect: {fused: true}
    targets: [keras+ort]
