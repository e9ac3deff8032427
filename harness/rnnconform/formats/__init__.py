"""Model files, read as data. Nothing here imports a framework, or runs code from a file."""
