import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from visemic.data.errors import InputError
from visemic.data.files.disk import atomic, write_text
from visemic.data.files.text import read_rows, read_text
from visemic.data.language.text import split_words


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("Bin BLUE, at “L” eight—please!", "bin blue at l eight please"),
        ("Don’t, won`t; ‘quoted’", "don't won't quoted"),
        ("don&#39;t&nbsp;go", "don't go"),
        ("well-known and/or", "well known and or"),
        ("[laughs] yes <noise> {cough}", "yes"),
        ("ˈbanana ﬁne", "banana fine"),
        ("8 21 115", "eight twenty one one hundred fifteen"),
        ("1,200,000", "one million two hundred thousand"),
        ("1984 1905 2000 2024", "nineteen eighty four nineteen oh five two thousand twenty twenty four"),
        ("007 3.14", "zero zero seven three point one four"),
        ("1st 22nd 30th", "first twenty second thirtieth"),
        ("10:00 9:05", "ten o'clock nine oh five"),
        ("$1 £20 5% R&D", "one dollar twenty pounds five percent r and d"),
        ("1/2 $1.50 mp3", "one half one dollar fifty mp three"),
        ("250000 221B 1990s", "two hundred fifty thousand two twenty one b nineteen nineties"),
        ("$5 million, -5 and 3-5", "five million dollars minus five and three five"),
        ("نعم، لا؟ हिन्दी!", "نعم لا हिन्दी"),
    ],
)
def test_text_becomes_the_words_that_are_said(written, said):
    assert " ".join(split_words(written)) == said


def test_known_words_stay_whole_and_numbers_are_spelled_only_in_english():
    assert split_words("C++, x-ray <unk> 5", known={"c++", "x-ray", "<unk>"}, english=False) == (
        *("c++", "x-ray", "<unk>", "5"),
    )


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.text())
def test_any_text_gives_words_without_spaces(text):
    assert all(word.split() == [word] for word in split_words(text))


def test_a_table_keeps_its_rows_and_their_lines(write):
    path = write("a.tsv", '# note\n\na\t"He said ""no"""\nb\t"unclosed\n\t\nc\t yes \n')
    assert read_rows(path) == [(3, ["a", 'He said "no"']), (4, ["b", '"unclosed']), (6, ["c", "yes"])]


def test_another_encoding_is_refused_at_its_line(write):
    with pytest.raises(InputError, match=r"a\.txt, line 2: is not UTF-8"):
        read_text(write("a.txt", "one\ncafé\n".encode("cp1252")))


def test_a_message_is_one_plain_line_whatever_the_name():
    assert (
        str(InputError("a\nb\x1b[2J.mp4", "two\nlines \0", 3)) == r"a\nb\x1b[2J.mp4, line 3: two lines \x00"
    )


def test_an_interrupted_write_leaves_the_old_file_and_no_draft(write, tmp_path):
    path = write("a.json", "old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as draft:
        draft.write_text("ne")
        raise KeyboardInterrupt
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_killed_runs_draft_is_swept_up_but_not_a_live_one(write, tmp_path):
    os.utime(write(".visemic-old.part"), (0, 0))
    write(".visemic-live.part")
    write_text(tmp_path / "a.json", "")
    assert sorted(os.listdir(tmp_path)) == [".visemic-live.part", "a.json"]  # noqa: PTH208


def test_a_write_goes_through_a_link_and_reports_a_refusal(write, tmp_path):
    target = write("real.json", "old")
    (tmp_path / "link.json").symlink_to(target)
    write_text(tmp_path / "link.json", "new")
    assert target.read_text() == "new"
    with pytest.raises(InputError, match="cannot be written"):
        write_text(target / "a.json", "")
