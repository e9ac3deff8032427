cases:
  - name: "keras-last-output-zeroed"
    cell: lstm
    features: 1
    units: 1
    returns: last
    steps: 2
    lengths: [1]
    options: {keras: {zero_output_for_mask: true}}
    targets: [keras]
