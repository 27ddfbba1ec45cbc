"""Dynamic time warping with loose ends (Sakoe and Chiba's symmetric form)."""

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.kernels import kernel


def warped_distance(costs: Floats, slack: int = 0, skip_cost: float = 0.0) -> float:
    """The mean cost along the best alignment of two sequences, given the cost of each pair of their frames.

    `costs` is (frames of one, frames of the other). At each end, one of the two may leave up to `slack`
    frames out of the alignment, for `skip_cost` each.
    """
    return _least_cost(np.ascontiguousarray(costs, np.float32), slack, skip_cost) / sum(costs.shape)


@kernel()
def _least_cost(costs: Floats, slack: int, skip_cost: float) -> float:
    rows, columns = costs.shape
    totals = np.full((rows + 1, columns + 1), np.inf)
    least = np.inf
    for row in range(rows):
        for column in range(columns):
            diagonal = totals[row, column]
            if min(row, column) == 0 and row + column <= slack:
                diagonal = min(diagonal, skip_cost * (row + column))
            straight = min(totals[row, column + 1], totals[row + 1, column])
            # A diagonal step takes a frame of each sequence, so it counts twice.
            total = min(diagonal + 2 * costs[row, column], straight + costs[row, column])
            totals[row + 1, column + 1] = total
            rows_left, columns_left = rows - 1 - row, columns - 1 - column
            if min(rows_left, columns_left) == 0 and rows_left + columns_left <= slack:
                least = min(least, total + skip_cost * (rows_left + columns_left))
    return least
