"""Output whose reader may leave early, as `head` does. The command must still finish, with its own exit status."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any


class _Stream:
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @property
    def buffer(self) -> "_Stream":
        """Typer writes to this where the encoding is ASCII."""
        return _Stream(self._stream.buffer)

    def write(self, text: str | bytes) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except BrokenPipeError:
            # What is still in the buffer needs somewhere to go, or Python exits with 120.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
        return len(text)


@contextmanager
def outliving_readers() -> Iterator[None]:
    # Python has None for a stream that was closed before it started.
    with redirect_stdout(sys.stdout and _Stream(sys.stdout)), redirect_stderr(sys.stderr and _Stream(sys.stderr)):
        yield
