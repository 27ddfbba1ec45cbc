"""Scripts and labels as people and other programs really write them."""

import pytest

from visemic.data.corpus import Corpus
from visemic.data.errors import InputError
from visemic.data.files.textgrid import Interval, render_tiers
from visemic.data.label_files import read_labels
from visemic.data.language.grammar import read_grammar
from visemic.data.language.inventory import bundled_inventory
from visemic.data.language.lexicon import Lexicon
from visemic.data.language.script import script_tokens


def read(path):
    return read_labels(path, bundled_inventory())


def grid(**tiers):
    return render_tiers(
        {
            name.replace("_", "-"): [Interval(k, k + 1, text) for k, text in enumerate(tier)]
            for name, tier in tiers.items()
        },
        4,
    )


@pytest.mark.parametrize(
    ("written", "usual", "other"),
    [
        ("250000", "two hundred fifty thousand", "two hundred and fifty thousand"),
        ("221B", "two twenty one b", "two hundred twenty one b"),
        ("1990s", "nineteen nineties", None),
        ("$5 million", "five million dollars", "five million dollar"),
        ("-5", "minus five", "negative five"),
        ("VIII", "eight", "the eighth"),
        ("Noooo", "no", None),
        ("1984", "nineteen eighty four", "one thousand nine hundred eighty four"),
        ("$1.50", "one dollar fifty", "one dollar and fifty cents"),
        ("3/4", "three quarters", "three over four"),
        ("MIX", "mix", None),
    ],
)
def test_a_token_keeps_its_written_form_and_each_way_to_say_it(written, usual, other):
    (token,) = script_tokens(f"“{written},”".strip("“") if written[0] == "-" else f"“{written},”", Lexicon())
    readings = [" ".join(reading) for reading in token.readings]
    assert (token.written, readings[0]) == (written, usual) and (other or usual) in readings


@pytest.mark.parametrize(
    "text",
    [
        "MARGARET: Go home.",
        "Dr. Watson (aside): Go home.",
        "(sighs) Go *pants* home. [door]",
        "INT. KITCHEN\nMARGARET\nGo home.",
        "<i>Go</i> {\\an8}home.",
        "Text:  GO HOME\nConf:  3\n\nWORD START END ASDSCORE\nGO 0.1 0.2 5.0",
    ],
)
def test_names_and_directions_are_no_sure_words(write, text):
    assert read(write("a.txt", text)).words == ("go", "home")


def test_what_is_in_brackets_may_still_be_said(write):
    tokens = read(write("a.txt", "Go (right now) home")).tokens
    assert [(token.written, token.optional) for token in tokens] == [
        ("Go", False),
        ("right", True),
        ("now", True),
        ("home", False),
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,500\nGo\n\n2\n01:00:03,000 --> 01:00:04,000\n<i>home.</i>\n"),
        (
            "a.vtt",
            "WEBVTT\n\nNOTE no\n\nid\n00:01.000 --> 00:02.500 align:start\n<v Ana>Go\n\n"
            "01:00:03.000 --> 01:00:04.000\nhome.",
        ),
    ],
)
def test_subtitles_give_words_and_cues(write, name, text):
    assert [(token.written, token.cue) for token in read(write(name, text)).tokens] == [
        ("Go", (1, 2.5)),
        ("home", (3603, 3604)),
    ]


def test_a_rolling_caption_counts_once(write):
    text = "WEBVTT\n\n00:00.000 --> 00:01.000\nwe go home\n\n00:01.000 --> 00:02.000\nwe go home\nright now"
    assert read(write("a.vtt", text)).words == ("we", "go", "home", "right", "now")


def test_a_corpus_takes_subtitles_and_csv_but_not_our_own_vtt(write, tmp_path):
    for name in "abc":
        write(f"{name}.wav")
    write("a.srt", "1\n00:00:01,000 --> 00:00:02,500\nGo\n")
    write("c.vtt", "WEBVTT\n\n00:00.000 --> 00:01.000\nsil\n\n00:01.000 --> 00:02.000\nPP\n")
    write("transcripts.csv", 'clip,text\nb,"Well, no"\n')
    labels = [clip.labels() for clip in Corpus.open(tmp_path).clips]
    assert [each and each.words for each in labels] == [("go",), ("well", "no"), None]


def test_ipa_phones_are_read_and_spn_is_a_doubt(write):
    labels = read(write("a.TextGrid", grid(words=["be", "be", "xq"], phones=["bʲ", "iː", "spn", "t̪"])))
    assert [viseme.name for viseme in labels.visemes] == ["PP", "ih", "sil", "DD"] and labels.doubts == (
        (2, 3),
    )


def test_the_montreal_forced_aligners_own_files(shared):
    folder = shared / "reported" / "ipa"
    assert "".join(viseme.name for viseme in read(folder / "clean.TextGrid").visemes).startswith(
        "silPPihnnPPnnou"
    )
    assert Lexicon.read(folder / "lexicon.dict").pronunciations("bin") == [("B", "IH", "N")]


def test_webmaus_tiers_are_read_as_sampa(write):
    labels = read(write("a.TextGrid", grid(ORT_MAU=["shed"], KAN_MAU=["S e D"], MAU=["S", "e", "D", "<p:>"])))
    assert (labels.words, [viseme.name for viseme in labels.visemes]) == (("shed",), ["CH", "E", "TH", "sil"])


def test_one_tier_named_for_the_speaker_is_a_script(write):
    labels = read(write("a.TextGrid", grid(Ana=["", "Go home"])))
    assert (labels.words, labels.tokens[0].cue) == (("go", "home"), (1, 2))


def test_a_binary_textgrid_is_named_as_one(write):
    with pytest.raises(InputError, match="binary TextGrid"):
        read(write("a.TextGrid", b"ooBinaryFile\x08TextGrid\xff\xfe"))


def test_the_lexicons_of_htk_and_kaldi(write):
    text = "GO [GO] g ow sp\nSENT-END [] sil\n[laughter] lau\n<unk> spn\nhome 1e-05 HH OW M\n"
    assert Lexicon.read(write("a.dict", text)).entries == {"go": [("G", "OW")], "home": [("HH", "OW", "M")]}


@pytest.mark.parametrize(
    "text", ["1\tgo home\n2\tstop\n", "phrase,count\ngo home,12\nstop,3\n", "1,go home\n2,stop"]
)
def test_a_column_of_numbers_is_no_part_of_a_phrase(write, text):
    assert read_grammar(write("a.txt", text)).words == ["go", "home", "stop"]


def test_a_number_in_a_phrase_stays(write):
    assert "two" in read_grammar(write("a.txt", "floor 1\nfloor 2\n")).words
