"""The best times to look at a page, by dynamic programming over a grid of moments."""

from collections import deque
from collections.abc import Sequence


def costs_by_first_look(
    changes: Sequence[float], lateness: Sequence[float], price: float
) -> list[float]:
    """The least cost of all coming looks, for each moment of the grid as the first of them.

    `changes[k]` is the number of changes expected up to moment k, and each change that is found
    at that moment costs `lateness[k]`, which rises with k. Moment 0 is the last look, and has no
    cost of its own. The final moment is always a look.

    A look at j after one at i costs price + lateness[j]·(changes[j] − changes[i]). That is a line
    in changes[i], so the best j lies on the lines' lower envelope and moves only one way: the work
    is linear in the grid.
    """
    costs = [0.0] * len(changes)
    envelope: deque[tuple[float, float]] = deque()
    rest = 0.0
    for moment in range(len(changes) - 1, 0, -1):
        late = lateness[moment]
        cost = costs[moment] = price + late * changes[moment] + rest
        while len(envelope) > 1:
            (far_cost, far), (near_cost, near) = envelope[-2], envelope[-1]
            if (far_cost - near_cost) * (near - late) > (near_cost - cost) * (far - near):
                break
            envelope.pop()
        envelope.append((cost, late))
        seen = changes[moment - 1]
        rest = envelope[0][0] - envelope[0][1] * seen
        while len(envelope) > 1 and (other := envelope[1][0] - envelope[1][1] * seen) <= rest:
            rest = other
            envelope.popleft()
    return costs
