# What new releases do with the files that Keras 2.15 and PyTorch 2.4 saved. It takes two releases to show these, so
# they are not in the built-in ledger. The tox environments `oldkeras` and `oldtorch` pass this file to --known.
x-in-keras-3: &in-keras-3 {step: reload, versions: {keras: ">=3"}}

known:
  - <<: *in-keras-3
    id: keras2-file-refused
    when: {options.keras.file: keras}
    error:
      stage: load
      code: raised
      exception: TypeError
      match: "parent module '?keras.src.engine.functional'? cannot be imported"
    reason: Keras 3 cannot load a functional model from Keras 2's .keras file, which names a module that is gone.

  - <<: *in-keras-3
    id: keras2-embedding-refused
    when: {options.keras.file: keras, options.keras.sequential: true, vocabulary: {not: null}}
    error:
      stage: load
      code: raised
      exception: TypeError
      match: "Unrecognized keyword arguments passed to Embedding: {'batch_input_shape'"
    reason: Keras 3 cannot load an Embedding from Keras 2's .keras file, since it has no argument batch_input_shape.

  - <<: *in-keras-3
    id: keras2-h5-refused
    when: {options.keras.file: h5}
    error:
      stage: load
      code: raised
      exception: ValueError
      match: "Unrecognized keyword arguments passed to (LSTM|GRU|SimpleRNN): {'time_major': False}"
    reason: Keras 3 cannot load a recurrent layer from Keras 2's .h5 file, since it has no argument time_major.

  - id: old-program-refused
    step: pt2
    versions: {torch: ">=2.13"}
    error: {stage: load, code: raised, exception: RuntimeError, match: does not match our current schema version}
    reason: torch.export.load refuses a program that PyTorch 2.4 saved, as that release warned that it might.
