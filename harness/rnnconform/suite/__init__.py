"""Case files and ledgers: their schema, reading, matrices, and the setup that a case describes."""
