import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from visemic.data.scoring import (
    Errors,
    accuracy_interval,
    chance_accuracy,
    count_errors,
    pair_up,
    paired_p_value,
    pooled,
    spoken,
)

strings = st.lists(st.integers(1, 4), max_size=12)


def test_repeats_merge_before_silence_is_dropped():
    assert spoken([0, 1, 1, 0, 1, 2, 2, 0]) == [1, 1, 2]


def test_the_textbook_example():
    assert count_errors("kitten", "sitting") == Errors(6, substitutions=2, insertions=1)
    assert pooled([count_errors("abcd", "abd"), count_errors("a", "a")]).accuracy == 0.8
    assert count_errors("a", "xyz").accuracy == -2


@settings(derandomize=True, deadline=None, database=None)
@given(strings, strings)
def test_pairs_use_each_place_once_and_cost_what_is_counted(said, read):
    pairs = pair_up(said, read)
    assert [i for i, _ in pairs if i is not None] == list(range(len(said)))
    assert [j for _, j in pairs if j is not None] == list(range(len(read)))
    wrong = sum(i is None or j is None or said[i] != read[j] for i, j in pairs)
    assert wrong == count_errors(said, read).edits


def test_the_interval_is_the_binomial_one_for_independent_clips():
    low, high = accuracy_interval([Errors(1, substitutions=number % 5 == 0) for number in range(400)])
    assert (low, high) == pytest.approx((0.8 - 1.96 * 0.02, 0.8 + 1.96 * 0.02), abs=0.006)


def test_six_wins_of_six_have_the_sign_tests_chance():
    assert paired_p_value(np.ones(6), np.zeros(6)) == pytest.approx(2 / 2**6, abs=0.004)
    assert paired_p_value([1, 0], [1, 0]) == 1


def test_chance_never_gives_a_clip_its_own_output():
    ones, twos = [1] * 4, [2] * 6
    assert chance_accuracy([(ones, ones), (twos, twos)]) == 0
    assert chance_accuracy([(twos[:4], ones), ([1] * 6, twos)]) == 1
    assert chance_accuracy([(ones, ones)]) is None
