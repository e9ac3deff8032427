cases:
  - name: "keras-mask-ignored-with-a-state"
    cell: lstm
    features: 1
    units: 1
    steps: 2
    initial_state: random
    lengths: [1]
    targets: [keras]
