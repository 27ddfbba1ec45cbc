import shutil
import subprocess

import pytest
from praatio import textgrid

from visemic.data.errors import InputError
from visemic.data.label_files import read_labels
from visemic.data.language.inventory import bundled_inventory
from visemic.data.language.lexicon import Lexicon
from visemic.data.segments import Viseme, Word
from visemic.data.track import Track

PHONES = [(0.2, 0.3, "B"), (0.3, 0.5, "IY1")]
VISEMES = [(0, 0.2, "sil"), (0.2, 0.3, "PP"), (0.3, 0.5, "ih"), (0.5, 1, "sil")]
WORDS = [(0.2, 0.5, "Bée")]


def read(path):
    return read_labels(path, bundled_inventory())


def spans(labels):
    return [(viseme.start, viseme.end, viseme.name) for viseme in labels.visemes]


@pytest.fixture
def grid_text(tmp_path):
    """A TextGrid as praatio, and so the Montreal Forced Aligner, writes it."""

    def grid_text(tiers, form="long_textgrid"):
        grid = textgrid.Textgrid()
        grid.addTier(textgrid.PointTier("tones", [(0.4, "H*")], 0, 1))
        for name, intervals in tiers.items():
            grid.addTier(textgrid.IntervalTier(name, intervals, 0, 1))
        grid.save(str(tmp_path / "made"), form, True)
        return (tmp_path / "made").read_text()

    return grid_text


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
def test_a_textgrid_of_phones_gives_visemes(grid_text, saved, form):
    labels = read(saved("a.TextGrid", grid_text({"ana - words": WORDS, "ana - phones": PHONES}, form)))
    assert spans(labels) == VISEMES
    assert labels.timed_words == (Word(0.2, 0.5, "bée"),)


def test_hand_made_visemes_win_over_phones(grid_text, write):
    tiers = {"phones": [(0.2, 0.5, "S")], "Visemes": [(0.2, 0.3, "pp"), (0.3, 0.5, "I")]}
    assert spans(read(write("a.TextGrid", grid_text(tiers)))) == VISEMES


def test_a_sentence_in_one_interval_has_no_word_times(grid_text, write):
    labels = read(write("a.TextGrid", grid_text({"transcript": [(0.1, 0.9, "We are 2.")]})))
    assert (labels.words, labels.timed_words, labels.visemes) == (("we", "are", "two"), (), ())


@pytest.mark.skipif(not shutil.which("praat"), reason="needs Praat on PATH")
def test_praat_reads_our_textgrid_and_we_read_both_of_its_forms(tmp_path, write):
    visemes = tuple(Viseme(start, end, 0, name) for start, end, name in VISEMES)
    Track("a.wav", 1, visemes, words=(Word(0.2, 0.5, "čebela"),)).save(tmp_path / "ours.TextGrid")
    steps = (
        *('Read from file: "ours.TextGrid"', 'Save as text file: "same.TextGrid"'),
        *("last = Get number of tiers", "Remove tier: last"),
        *('Save as text file: "long.TextGrid"', 'Save as short text file: "short.TextGrid"'),
    )
    script = write("a.praat", "\n".join(steps))
    subprocess.run(["praat", "--no-pref-files", "--run", script], check=True, timeout=60)
    assert read(tmp_path / "same.TextGrid") is None
    for path in (tmp_path / "long.TextGrid", tmp_path / "short.TextGrid"):
        assert path.read_bytes()[:2] == b"\xfe\xff"
        assert (spans(read(path)), read(path).words) == (VISEMES, ("čebela",))


@pytest.mark.parametrize(
    ("tiers", "cause"),
    [
        ({"phones": [(0.2, 0.3, "QQ")]}, r'line \d+: phone "QQ" has no viseme'),
        ({"visemes": [(0.2, 0.3, "B")]}, '"B" is no viseme'),
        ({"Mary": WORDS, "John": WORDS}, 'has the tiers "Mary"'),
        ({"ana - words": WORDS, "bo - words": WORDS}, "keep the talker's tier alone"),
    ],
)
def test_a_textgrid_that_cannot_be_used_says_why(grid_text, write, tiers, cause):
    with pytest.raises(InputError, match=cause):
        read(write("a.TextGrid", grid_text(tiers)))


def test_a_textgrid_cut_off_anywhere_is_refused(grid_text, write):
    text = grid_text({"phones": PHONES}, "short_textgrid").rstrip()
    for length in range(len(text)):
        with pytest.raises(InputError):
            read(write("a.TextGrid", text[:length]))


def test_a_grid_alignment_gives_timed_words(saved):
    labels = read(saved("a.align", "0 5000 sil\n5000 12500 bin\n12500 13000 sp\n13000 25000 blue\n"))
    assert labels.timed_words == (Word(0.2, 0.5, "bin"), Word(0.52, 1, "blue"))


def test_a_transcript_gives_words(saved):
    assert read(saved("a.txt", "We’re at\nGate 8.\n")).words == ("we're", "at", "gate", "eight")
    assert read(saved("b.txt", "\n")) is None


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.align", "0 5000 sil\n0.2 0.5 bin\n", "line 2: expected"),
        ("a.align", "0 5000 sil\n4000 6000 bin\n", "line 2: .* is out of order"),
        ("a.lab", "0 2000000 sil\n2000000 3000000 b\n", "holds timed labels"),
    ],
)
def test_times_are_never_read_as_words(write, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(write(name, text))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("we use\nŁódź", r'"łódź" \(a.txt, line 2\) is not in the dictionary; add it to lexicon'),
        ("bin".encode("utf-16-le"), r"b\\x00i"),
    ],
)
def test_an_unknown_word_is_named_with_its_line(write, content, cause):
    with pytest.raises(InputError, match=cause):
        read(write("a.txt", content)).check_words(Lexicon())
