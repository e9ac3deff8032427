cases:
  - name: "keras-empty-row-output"
    cell: lstm
    features: 1
    units: 1
    returns: last
    steps: 1
    initial_state: random
    lengths: [0]
    options: {keras: {mask: explicit}}
    targets: [keras]
