# The plain models that most people need, on every target. Each is tagged with its need, and docs/make_routes.py makes
# "Which route is right" in docs/targets.md from their results.
x-cells: &cells {cell: [lstm, gru]}

cases:
  - name: a-stack-of-two
    layers: 2
    tags: [needs, stacked]
    matrix: *cells

  - name: both-directions
    direction: bidirectional
    tags: [needs, bidirectional]
    matrix: *cells
    include: [{cell: lstm, returns: last}]

  - name: rows-padded-at-the-end
    lengths: [6, 2, 4]
    tags: [needs, padded]
    matrix: {<<: *cells, direction: [forward, bidirectional]}
    include: [{cell: gru, layers: 2}, {cell: lstm, traced_at: {steps: 8}}]

  - name: streamed-in-three-calls
    chunks: 3
    tags: [needs, streamed]
    matrix: *cells
    include: [{cell: lstm, carry: layer}]

  - name: exported-at-one-length-and-run-at-another
    traced_at: {steps: 4}
    tags: [needs, variable-length]
    matrix: *cells

  - name: a-classifier
    returns: last
    head: {units: 3, activation: softmax}
    tags: [needs, classifier]
    matrix: *cells

  - name: tokens-through-an-embedding
    vocabulary: 1000
    returns: last
    tags: [needs, text]
    matrix: *cells

  # LiteRT leaves a matrix of under 1,024 elements in float.
  - name: quantised-to-int8
    quantize: dynamic
    features: 32
    units: 32
    tags: [needs, quantized]
    matrix: *cells
