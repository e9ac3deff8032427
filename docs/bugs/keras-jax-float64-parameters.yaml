cases:
  - name: "keras-jax-float64-parameters"
    cell: gru
    features: 2
    units: 1
    activation: {alpha: 0.2, name: leaky_relu}
    dtype: float64
    batch: 1
    steps: 1
    targets: [keras-jax]
