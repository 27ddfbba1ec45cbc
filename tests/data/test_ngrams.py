import math

import numpy as np
import pytest

from visemic.data.errors import InputError
from visemic.data.language.lexicon import english_file
from visemic.data.language.ngrams import english_ngrams, read_arpa
from visemic.models.tokens import NOTHING, log_probability

ARPA = """a note
\\data\\
ngram 1=4
\\1-grams:
-1 A -0.5
-2 b -0.25
-3 c
-inf <s> -0.1
\\2-grams:
-0.1 A b -0.75
\\3-grams:
-0.2 A b c
\\4-grams:
-0.3 A b c c
\\end\\
"""


def log10(ngrams, sentence):
    ids = [NOTHING, NOTHING, *map(ngrams.vocabulary.index, sentence.split())]
    return log_probability(ngrams.trie, *ids[:-4:-1]) / math.log(10)


@pytest.mark.parametrize(
    ("sentence", "wanted"),
    [
        ("b", -2),
        ("a b", -0.1),
        ("b c", -3.25),
        ("a b c", -0.2),
        ("a b a", -2),
        ("c a b", -0.1),
        ("c b c", -3.25),
    ],
)
def test_an_arpa_model_backs_off(write, sentence, wanted):
    assert log10(read_arpa(write("a.arpa", ARPA)), sentence) == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("\\end\\", "", "cut short"), ("-0.1 A b -0.75", "A b", "line 10"), ("-2 b", "2 b", "line 6")],
)
def test_a_damaged_arpa_file_is_refused(write, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read_arpa(write("a.arpa", ARPA.replace(old, new)))


def test_the_english_trigram_is_what_pocketsphinx_reads():
    from pocketsphinx import Config, LogMath, NGramModel

    ngrams, logs = english_ngrams(), LogMath()
    theirs = NGramModel(Config(), logs, str(english_file("en-us.lm.bin")))
    words = "<s> one of the best things in life is a zydeco band that you can't hear </s>".split()  # noqa: SIM905
    words += np.random.default_rng(0).choice(ngrams.vocabulary, 30).tolist()
    for trigram in zip(words, words[1:], words[2:], strict=False):
        wanted = logs.log_to_log10(theirs.prob(list(trigram[::-1])))
        assert log10(ngrams, " ".join(trigram)) == pytest.approx(wanted, abs=1e-3)
