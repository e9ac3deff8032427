# What Keras 3.16 does with the files that 3.10 saved. The tox environment `oldkeras` passes this file to --known.
known:
  - id: keras3-file-never-trains
    step: reload
    versions: {keras: ">=3.16"}
    when: {dropout: {not: null}, layers: {min: 2}, lengths: null, initial_state: zeros}
    error: {code: dropout-idle}
    sometimes: true  # not where the layer is also given a state
    reason: >-
      Keras 3.10 saves training=False with a recurrent layer's call, and 3.16 obeys it. So in a functional model from
      that file, the layer's dropout stays off under training=True.
