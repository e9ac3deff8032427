cases:
  - name: "keras-mask-dropped"
    cell: lstm
    features: 1
    units: 1
    layers: 2
    steps: 2
    lengths: [1]
    targets: [keras]
