import numpy as np
import pytest

from visemic.models.warping import warped_distance


def costs_between(one, other):
    return abs(np.subtract.outer(one, other))


def test_a_change_of_pace_costs_nothing():
    assert warped_distance(costs_between([1, 2, 3, 1], [1, 1, 2, 3, 3, 3, 1])) == 0


def test_the_order_counts():
    assert warped_distance(costs_between([1, 2, 3], [3, 2, 1])) > 1


def test_it_is_the_mean_cost_of_a_frame_whatever_the_lengths():
    assert warped_distance(np.full((3, 11), 0.25)) == pytest.approx(0.25)


@pytest.mark.parametrize("turned", [False, True])
def test_loose_ends_are_left_out_only_as_far_as_the_slack_goes(turned):
    costs = costs_between([9, 9, 1, 2, 3, 9], [1, 2, 3])
    costs = costs.T if turned else costs
    assert warped_distance(costs, slack=2, skip_cost=0.5) == pytest.approx(3 * 0.5 / 9)
    assert warped_distance(costs, slack=1, skip_cost=0.5) > 1
