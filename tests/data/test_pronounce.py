import numpy as np
import pytest

from visemic.data.language.inventory import MPEG4, bundled_inventory
from visemic.data.language.lexicon import cmudict
from visemic.data.language.pronounce import by_analogy, guess_pronunciation
from visemic.data.scoring import count_errors, pooled, spoken


@pytest.mark.parametrize(
    ("word", "said"),
    [
        ("splink", "S P L IH NG K"),
        ("phrobbing", "F R AA B IH NG"),
        ("xkcd", "EH K S K EY S IY D IY"),
        ("r2d2", "AA R T UW D IY T UW"),
        ("--", ""),
    ],
)
def test_guesses(word, said):
    assert " ".join(guess_pronunciation(word)) == said


def test_dictionary_words_are_guessed_from_the_others():
    words, ids = [word for word in cmudict() if word.isalpha()], bundled_inventory().ids_of
    sample = [words[place] for place in np.random.default_rng(1).choice(len(words), 100)]
    errors = pooled(count_errors(spoken(ids(cmudict()[w][0])), spoken(ids(by_analogy(w)))) for w in sample)
    assert 0.87 < errors.accuracy < 1


def test_the_slovenian_inventory_is_the_papers_table_1():
    inventory = bundled_inventory("slovenian")
    assert len({"sil", *inventory.phonemes.values()}) == 16
    assert len(inventory.phonemes) == 27
    assert inventory.names[len(MPEG4) :] == ("eh", "J")
    assert [inventory.phonemes[each] for each in ("S", "s", "r", "@r")] == ["CH", "SS", "nn", "RR"]
