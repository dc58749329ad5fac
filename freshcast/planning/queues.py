"""A priority queue of tasks in which any task can be moved or removed."""

import heapq
import math

import numpy as np

from freshcast.arrays import Floats
from freshcast.planning.tasks import Kind, Task


class TaskQueue:
    """Tasks of one kind: lowest key first, and among equal keys the one that was put in first.

    Only numbers and strings are held, so that the garbage collector has nothing to walk through.
    """

    def __init__(self, kind: Kind) -> None:
        self.first_key = math.inf
        self._kind = kind
        self._keys: dict[str, float] = {}
        self._heap: list[tuple[float, int, str, str]] = []
        """Key, order, URL and site. Entries that were moved or removed linger, but not on top."""
        self._puts = 0

    def all_keys(self) -> Floats:
        return np.fromiter(self._keys.values(), np.float64, len(self._keys))

    def put(self, task: Task, key: float) -> None:
        """A key of infinity means never, and removes the task."""
        if key == math.inf:
            self.discard(task)
        elif self._keys.get(task.url) != key:
            self._keys[task.url] = key
            self._puts += 1
            heapq.heappush(self._heap, (key, self._puts, task.url, task.site))
            self._tidy()

    def discard(self, task: Task) -> None:
        if self._keys.pop(task.url, None) is not None:
            self._tidy()

    def pop(self) -> Task:
        task = Task(self._kind, *self._heap[0][2:])
        self.discard(task)
        return task

    def _tidy(self) -> None:
        keys = self._keys
        if len(self._heap) > 2 * len(keys) + 16:
            current = {entry[2]: entry for entry in self._heap if keys.get(entry[2]) == entry[0]}
            self._heap = sorted(current.values())
        heap = self._heap
        while heap and keys.get(heap[0][2]) != heap[0][0]:
            heapq.heappop(heap)
        self.first_key = heap[0][0] if heap else math.inf
