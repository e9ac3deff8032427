cases:
  - name: "keras-torch-unrolled-backward-mask"
    cell: gru
    features: 1
    units: 1
    direction: reverse
    steps: 1
    lengths: [1]
    options: {keras: {unroll: true}}
    targets: [keras-torch]
