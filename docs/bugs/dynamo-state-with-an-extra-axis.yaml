cases:
  - name: "dynamo-state-with-an-extra-axis"
    cell: lstm
    features: 1
    units: 1
    returns: last
    head: {units: 1}
    batch: 2
    steps: 1
    targets: [torch+ort]
