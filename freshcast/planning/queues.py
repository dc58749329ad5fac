"""A priority queue of tasks in which any task can be moved or removed."""

import heapq
import math

import numpy as np

from freshcast.arrays import Floats
from freshcast.planning.tasks import Task


class TaskQueue:
    """Lowest key first, and among equal keys the one that was put in first."""

    def __init__(self) -> None:
        self.first_key = math.inf
        self._keys: dict[Task, float] = {}
        self._heap: list[tuple[float, int, Task]] = []
        """May also hold entries that were moved or removed, but never on top."""
        self._puts = 0

    def all_keys(self) -> Floats:
        return np.fromiter(self._keys.values(), np.float64, len(self._keys))

    def put(self, task: Task, key: float) -> None:
        """A key of infinity means never, and removes the task."""
        if key == math.inf:
            self.discard(task)
        elif self._keys.get(task) != key:
            self._keys[task] = key
            self._puts += 1
            heapq.heappush(self._heap, (key, self._puts, task))
            self._tidy()

    def discard(self, task: Task) -> None:
        if self._keys.pop(task, None) is not None:
            self._tidy()

    def pop(self) -> Task:
        task = self._heap[0][-1]
        self.discard(task)
        return task

    def _tidy(self) -> None:
        keys = self._keys
        if len(self._heap) > 2 * len(keys) + 16:
            current = {entry[-1]: entry for entry in self._heap if keys.get(entry[-1]) == entry[0]}
            self._heap = sorted(current.values())
        heap = self._heap
        while heap and keys.get(heap[0][-1]) != heap[0][0]:
            heapq.heappop(heap)
        self.first_key = heap[0][0] if heap else math.inf
