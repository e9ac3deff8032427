cases:
  - name: "keras-export-not-fused"
    cell: rnn
    features: 1
    units: 1
    batch: 1
    steps: 1
    expect: {fused: true}
    targets: [keras+ort]
