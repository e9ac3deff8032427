cases:
  - name: "keras-stateful-bidirectional"
    cell: gru
    features: 1
    units: 1
    direction: bidirectional
    batch: 1
    steps: 1
    carry: layer
    targets: [keras]
