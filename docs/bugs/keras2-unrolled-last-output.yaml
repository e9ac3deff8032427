cases:
  - name: "keras2-unrolled-last-output"
    cell: gru
    features: 1
    units: 1
    returns: last
    steps: 2
    lengths: [1]
    options: {keras: {unroll: true, zero_output_for_mask: true}}
    targets: [keras]
