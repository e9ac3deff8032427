"""The mistakes in case files and ledgers, gathered so that one attempt shows them all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from rnnconform.results.errors import InputError
from rnnconform.suite import limits


class FaultyFiles(InputError):
    """Its message has a line for each mistake."""

    def __init__(self, lines: list[str], *, stopped: bool = False) -> None:
        ending = ["There may be more mistakes: mend these, and try again."] if stopped else []
        super().__init__("\n".join([*lines, *ending]))
        self.lines, self.stopped = lines, stopped


class Mistakes:
    """Use it in a `with` block, which ends in `FaultyFiles` if there were any."""

    def __init__(self) -> None:
        self._lines: dict[str, int] = {}  # each message, with the line that it is sorted by

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, InputError):
            self._take(error)
        elif error:
            return
        if lines := sorted(self._lines, key=self._lines.__getitem__):
            stopped = len(lines) > limits.MISTAKES or (isinstance(error, FaultyFiles) and error.stopped)
            raise FaultyFiles(lines[: limits.MISTAKES], stopped=stopped) from None

    def add(self, file: Path, line: int, message: str) -> None:
        self._lines[f"{file}:{line}: {message}"] = line
        self._stop_at_the_limit()

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """An `InputError` from this block joins the mistakes, and the work goes on after it."""
        try:
            yield
        except InputError as error:
            if isinstance(error, FaultyFiles) and error.stopped:
                raise
            self._take(error)
            self._stop_at_the_limit()

    def _take(self, error: InputError) -> None:
        last = max(self._lines.values(), default=0)
        for text in error.lines if isinstance(error, FaultyFiles) else [str(error)]:
            self._lines.setdefault(text, last)

    def _stop_at_the_limit(self) -> None:
        if len(self._lines) > limits.MISTAKES:
            raise FaultyFiles([], stopped=True)
