"""A folder of lines, each with its own script, into several formats at once."""

import os
import random
import shutil
import struct
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest

import visemic
from visemic.bundled import BUNDLED
from visemic.decoding import words
from visemic.decoding.decoder import Decoder
from visemic.synthetic import draw_utterance, write_video
from visemic.synthetic.voice import WORDS, say, write_wav

SAID = {"ana/hello": "father show", "ana/more": "zoo", "bo/hello": "show father", "bo/more": "we are"}


@pytest.fixture
def lines(tmp_path, monkeypatch):
    """Ana's scripts are beside her clips, one of Bo's is in a table, and the other is missing."""
    monkeypatch.chdir(tmp_path)
    for name, text in SAID.items():
        write_wav(Path(f"lines/{name}.wav"), say(text.split())[0])
        if name.startswith("ana"):
            Path(f"lines/{name}.txt").write_text(text)
    Path("lines/transcripts.tsv").write_text("bo/hello\tShow, father!\n")


@pytest.fixture(scope="module")
def lenient():
    """The synthetic voice fits the bundled model so poorly that true sentences may be rejected."""
    return replace(visemic.load_model(BUNDLED["audio"]), rejection_per_second=1e9)


@pytest.mark.parametrize(
    "inputs", [["lines"], ["lines/ana", "lines/bo"], [f"lines/{name}.wav" for name in SAID]]
)
def test_each_line_is_aligned_to_its_own_script_or_read_without(lines, cli, inputs):
    result = cli("decode", *inputs, "--transcripts", "-o", "out")
    assert result.code == 0 and "names no clip" not in result.err
    Path("row.txt").write_text("Show, father!")
    scripts = ["lines/ana/hello.txt", "lines/ana/more.txt", "row.txt", None]
    for name, script in zip(SAID, scripts, strict=True):
        assert visemic.load_track(f"out/{name}.json") == visemic.decode(
            f"lines/{name}.wav", transcript=script
        )
    assert [word.word for word in visemic.load_track("out/bo/hello.json").words] == ["Show", "father"]


def test_a_bad_script_costs_its_own_line_and_a_grammar_serves_lines_without_one(lines, lenient):
    Path("lines/ana/hello.txt").write_text("father\nслово")
    bad, _, good, unscripted = visemic.decode_all(
        "lines", transcripts=True, grammar=["we are"], model=lenient, jobs=2
    )
    assert str(bad.error).startswith('lines/ana/hello.txt, line 2: "слово" is not in the dictionary')
    assert [word.word for each in (good, unscripted) for word in each.track.words] == [
        "Show",
        "father",
        "we",
        "are",
    ]


def test_several_formats_cost_one_decoding_and_each_takes_its_own_settings(lines, cli, monkeypatch):
    decoded, track = [], Decoder.track
    monkeypatch.setattr(Decoder, "track", lambda *arguments: decoded.append(1) or track(*arguments))
    formats = ("-f", "json", "-f", "moho", "-f", "dat", "-f", "textgrid")
    assert cli("decode", "lines/ana/hello.wav", *formats, "--fps", 60, "--no-cache").code == 0
    assert sorted(path.name for path in Path("out").glob("hello*")) == [
        "hello.TextGrid",
        "hello.dat",
        "hello.json",
    ]
    assert Path("out/hello.dat").read_text() == cli("export", "out/hello.json", "-f", "moho", "--fps", 60).out
    assert len(decoded) == 1


@pytest.mark.parametrize(
    "options", ["-f json -f vtt -o a.json", "-f json -f vtt --fps 25", "--transcripts --transcript a.txt"]
)
def test_wrong_usage(lines, cli, options):
    result = cli("decode", "lines/ana/hello.wav", *options.split())
    assert result.code == 2 and len(result.err.splitlines()) == 1


def test_each_folder_has_its_own_lexicon(lines, lenient):
    Path("lines/ana/lexicon.dict").write_text("blorp Z UW\n")
    Path("lines/bo/lexicon.dict").write_text("blorp W IY AA R\n")
    _, ana, _, bo = visemic.decode_all(["lines/ana", "lines/bo"], grammar=["blorp"], model=lenient)
    spoken = [[viseme.name for viseme in each.track if viseme.id] for each in (ana, bo)]
    assert spoken == [["SS", "ou"], ["ou", "ih", "aa", "RR"]] and bo.track.words


def test_clips_of_one_name_have_distinct_keys(lines, cli):
    for name in ("a b", "a_b", "a;;b"):
        shutil.copy("lines/bo/more.wav", f"lines/{name}.wav")
    cli("decode", "lines", "-o", "out", "-f", "mlf", "-f", "ctm")
    keys = {path.read_text().split()[0] for path in Path("out").rglob("*.ctm")}
    assert keys == {*SAID, "a%20b", "a_b", "a%3B%3Bb"}
    assert [Path(f"out/{name}.mlf").read_text().split()[1] for name in SAID] == [
        f'"*/{name}.rec"' for name in SAID
    ]


@pytest.mark.parametrize(("name", "kind"), [("my č.wav", "audio/x-wav"), ("a.opus", "audio/*")])
def test_an_elan_file_finds_its_recording_after_a_move(lines, cli, name, kind):
    os.renames("lines/bo/more.wav", f"project/sound/{name}")
    cli("decode", "project/sound", "-o", "project/elan", "-f", "elan")
    (path,) = Path("project").rename("moved").glob("elan/*.eaf")
    media = ElementTree.parse(path).find("HEADER/MEDIA_DESCRIPTOR").attrib
    assert (path.parent / unquote(media["RELATIVE_MEDIA_URL"])).is_file() and media["MIME_TYPE"] == kind


def test_htk_gets_the_kind_of_our_own_models_and_no_frame_that_it_would_refuse(lines, cli):
    write_video("a.mp4", draw_utterance("").frames)
    cli("export", "lines/ana/more.wav", "--stage", "mfcc", "-o", "a.htk")
    assert struct.unpack_from(">ihh", Path("a.htk").read_bytes(), 4) == (100_000, 156, 2886)
    assert cli("export", "a.mp4", "--stage", "crops", "-o", "b.htk").code == 2
    assert cli("export", "a.mp4", "--stage", "crops", "--size", 34, "--fps", 5, "-o", "b.htk").code == 0
    assert struct.unpack_from(">ihh", Path("b.htk").read_bytes(), 4) == (1_000_000, 4624, 9)


def test_a_list_of_sentences_that_were_not_said_still_gives_ten(lenient):
    rng = random.Random(0)
    phrases = ["father show", *(" ".join(rng.choices(WORDS, k=6)) for _ in range(30))]
    track = visemic.decode(
        say(["father", "show"])[0], sample_rate=16_000, grammar=phrases, model=lenient, nbest=10
    )
    texts = [reading.text for reading in track.nbest]
    assert texts[0] == "father show" and len(set(texts)) == 10 and set(texts) <= set(phrases)


def test_the_ten_best_of_a_large_loop_need_no_copy_of_it_for_each_word(lenient, tmp_path, monkeypatch):
    rng, sizes, build = random.Random(0), [], words.word_graph
    syllables = [
        f"{consonant} {vowel}" for consonant in "PFTKSNR" for vowel in ("AA", "EH", "IY", "OW", "UW")
    ]
    entries = {
        "".join(rng.choices("abcdefgh", k=9)): " ".join(rng.choices(syllables, k=3)) for _ in range(5000)
    }
    (tmp_path / "a.dict").write_text("".join(f"{word} {phonemes}\n" for word, phonemes in entries.items()))
    (tmp_path / "a.jsgf").write_text(f"public <s> = (father | show | zoo | {' | '.join(entries)})+;")

    def measured(*arguments):
        sizes.append(len((graph := build(*arguments)).targets))
        return graph

    monkeypatch.setattr(words, "word_graph", measured)
    options = {"grammar": tmp_path / "a.jsgf", "lexicon": tmp_path / "a.dict", "nbest": 10}
    track = visemic.decode(say(["father", "show"])[0], sample_rate=16_000, model=lenient, **options)
    assert len({reading.text for reading in track.nbest}) == 10 and max(sizes) < 500_000


def test_a_binary_format_is_written_as_bytes(lines, cli):
    assert cli("decode", "lines/ana/more.wav", "-f", "gltf", "-f", "arkit", "--fps", 25).code == 0
    assert Path("out/more.glb").read_bytes().startswith(b"glTF")
