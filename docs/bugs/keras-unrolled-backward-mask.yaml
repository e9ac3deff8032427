cases:
  - name: "keras-unrolled-backward-mask"
    cell: gru
    features: 1
    units: 1
    direction: bidirectional
    steps: 2
    lengths: [1]
    options: {keras: {unroll: true}}
    targets: [keras]
