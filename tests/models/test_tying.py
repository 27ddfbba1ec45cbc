import numpy as np

from visemic.models.tying import ContextStatistics, roots_of, tie_states, untied


def statistics():
    """Symbols 1 and 2 are alike, and either on its left shifts the first state of symbol 4."""
    rng = np.random.default_rng(0)
    contexts = rng.integers((6, 6, 5, 3), size=(20_000, 4))
    features = rng.normal(size=(len(contexts), 2)) + np.array([0, 9, 9, 20, 30, 45])[contexts[:, :1]]
    features[(contexts[:, 0] == 4) & (contexts[:, 3] == 0) & np.isin(contexts[:, 1], (1, 2))] += 8
    return ContextStatistics.of_frames(contexts, features)


def test_the_planted_context_is_the_only_split_and_reaches_unseen_contexts():
    tying = tie_states(statistics(), 6, threshold=100)
    assert tying.max() + 1 == 19
    with_unseen_right = tying[4, :, 5, 0]
    assert (with_unseen_right == with_unseen_right[1]).tolist() == [False, True, True, False, False, False]
    assert roots_of(tying)[18] == 3 * 4


def test_a_state_count_is_met_and_silence_stays_whole():
    tying = tie_states(statistics(), 6, threshold=-1, max_states=25)
    assert len(np.unique(tying)) == 25
    assert (tying[0] == untied(6)[0]).all()
