"""xdist's default scheduler, with each worker kept to one framework: importing another costs seconds."""

import re
from collections import Counter
from functools import cached_property
from typing import Any

from xdist import scheduler

# The framework that a case's item needs, from the target at the end of its id. A hand-built graph needs none.
CASE = re.compile(r"\.ya?ml::.*\[(keras-\w+|keras|torch|onnx)(?:script)?(?:\+[^\[\]]+)?\]$", re.IGNORECASE)
WORTH_AN_IMPORT = 16  # items
MOST_SENT = 12  # at a time: no other worker can help with what one holds


class LoadScheduling(scheduler.LoadScheduling):  # type: ignore[misc]
    """Where no case is collected, it does nothing of its own."""

    @cached_property
    def _needs(self) -> list[str | None]:
        return [found[1] if (found := CASE.search(name)) and found[1] != "onnx" else None for name in self.collection]

    @cached_property
    def _serving(self) -> dict[Any, str | None]:
        return {}

    def _send_tests(self, node: Any, num: int) -> None:
        if node.shutting_down:
            return
        waiting = Counter(self._needs[index] for index in self.pending)
        if waiting.keys() - {None}:
            if len(self.node2pending[node]) > 2:
                return
            need = self._choose(node, waiting)
            if not waiting[need]:
                node.shutdown()
                return
            self.pending.sort(key=lambda index: self._needs[index] != need)
            num = min(num, waiting[need], MOST_SENT if need else num)
        super()._send_tests(node, num)
        # A worker starts an item only once it knows the next.
        if self.pending and any(self._serving) and len(self.node2pending[node]) < 2:
            self._send_tests(node, 1)

    def _choose(self, node: Any, waiting: Counter[str | None]) -> str | None:
        """As the runner does: its own framework, one that no worker has, what needs none, and then helping."""
        if (own := self._serving.get(node)) and waiting[own]:
            return own
        served = Counter(self._serving.get(other) for other in self.nodes if not other.shutting_down)
        need = max(filter(None, waiting), key=lambda need: (not served[need], waiting[need] / (served[need] + 1)))
        if served[need] and (waiting[None] or waiting[need] < WORTH_AN_IMPORT):
            return None
        self._serving[node] = need
        return need
