import csv
import io
import json
import os
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pympi
import pytest
import webvtt
from hypothesis import given, settings
from hypothesis import strategies as st
from praatio import textgrid

from visemic.data.errors import InputError, UsageError
from visemic.data.files.protection import check_output
from visemic.data.formats import FORMATS, format_of, render_track, save_track, suffix_of
from visemic.data.formats.rhubarb import mouth_cues
from visemic.data.label_files import read_labels, render_labels
from visemic.data.labels import Labels
from visemic.data.language.inventory import MPEG4, bundled_inventory
from visemic.data.segments import Gap, Reading, Viseme, Word
from visemic.data.track import Track, load_track, parse_track

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def track_of(*segments, **fields):
    """From pairs of a viseme, or None for a gap, and its end."""
    spans = list(zip([0.0, *(end for _, end in segments)], segments, strict=False))
    visemes = tuple(Viseme(a, b, MPEG4.index(name), name, 0.9) for a, (name, b) in spans if name)
    gaps = tuple(Gap(a, b, "no face") for a, (name, b) in spans if not name)
    return Track(fields.pop("source", "/talks/hi.wav"), segments[-1][1], visemes, gaps, **fields)


BEE = track_of(
    ("sil", 0.2), ("PP", 0.3), ("ih", 0.5), (None, 0.8), ("sil", 1.0), words=(Word(0.2, 0.5, "bee"),)
)
HI = track_of(("sil", 0.05), ("aa", 0.27), ("E", 0.31), ("ih", 0.43), ("sil", 0.47))
"""The recording that Rhubarb's manual shows in each of its formats."""


@st.composite
def tracks(draw):
    ticks = draw(st.lists(st.integers(1, 30), min_size=1, max_size=25))
    segments = [(draw(st.sampled_from([None, *MPEG4])), end / 100) for end in accumulate(ticks)]
    track = track_of(*segments, source=draw(st.text(st.characters(codec="utf-8", min_codepoint=1))))
    words = tuple(
        Word(v.start, v.end, draw(st.text(min_size=1)), 0.5, tuple(draw(st.lists(st.text(), max_size=2))))
        for v in track.visemes[::3]
    )
    nbest, warnings = (Reading(draw(st.text()), 0.25),), (draw(st.text()),)
    return replace(track, words=words, nbest=nbest, warnings=warnings, rejected=draw(st.booleans()))


@seeded
@given(tracks())
def test_json_round_trips(track):
    assert parse_track(render_track(track, "json"), Path("a.json")) == track


@seeded
@given(tracks())
def test_any_text_leaves_every_format_well_formed(track):
    texts = {name: render_track(track, name) for name in FORMATS}
    for name in ("elan", "rhubarb-xml"):
        ElementTree.fromstring(texts[name].encode())
    assert json.loads(texts["talkinghead"])["words"] == [word.word for word in track.words]
    assert json.loads(texts["rhubarb-json"])["metadata"]["duration"] == track.duration
    assert len(texts["mlf"].split("\n")) == len(track) + 4
    assert [len(line.split()) for line in texts["ctm"].splitlines()] == [6] * len(track)
    assert [len(row) for row in csv.reader(io.StringIO(texts["csv"]))] == [12] * (len(track.timeline()) + 1)


@seeded
@given(tracks())
def test_labels_round_trip_unmerged(tmp_path_factory, track):
    visemes = tuple(
        Viseme(each.start, each.end, MPEG4.index(name := track.standard_name(each)), name)
        for each in track.timeline()
    )
    words = tuple(Word(v.start, v.end, "word") for v in visemes[::2])
    path = tmp_path_factory.mktemp("labels") / "a.TextGrid"
    labels = Labels(path, ("word",) * len(words), visemes, words)
    path.write_text(render_labels(labels, track.duration))
    assert read_labels(path, bundled_inventory()) == labels


def test_json_keeps_the_contract():
    tree = json.loads(render_track(BEE, "json"))
    assert tree["visemes"][1] == {"start": 0.2, "end": 0.3, "id": 1, "viseme": "PP", "confidence": 0.9}
    assert tree["gaps"] == [{"start": 0.5, "end": 0.8, "reason": "no face"}]
    assert (tree["version"], tree["source"], tree["duration"]) == (1, "/talks/hi.wav", 1.0)
    assert tree["words"][0].items() >= {"start": 0.2, "end": 0.5, "word": "bee"}.items()


def test_a_source_name_that_is_not_utf8_survives(tmp_path):
    track = replace(BEE, source=os.fsdecode(b"caf\xe9.mp4"))
    for name in FORMATS:
        track.save(tmp_path / f"a{suffix_of(name)}")
    assert load_track(tmp_path / "a.json") == track


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 2', "upgrade visemic"),
        ('"end": 0.3', '"end": 0.6', "from 0.2 to 0.6 s and the one at 0.3 s overlap"),
        ('"end": 1.0', '"end": 1.5', "ends at 1.5 s, but it lasts only 1 s"),
        ('"end": 0.3', '"end": NaN', "wanted a number"),
        ('"confidence": 0.9', '"intensity": 9', "wanted a number from 0 to 1"),
        ('"PP"', '"QQ"', '"QQ" is no viseme'),
        ('"reason"', '"why"', "lacks 'reason'"),
        ('"gaps":', '"gaps"', "line 12: is not JSON"),
    ],
)
def test_a_damaged_track_is_refused(old, new, cause):
    with pytest.raises(InputError, match=cause):
        parse_track(render_track(BEE, "json").replace(old, new), Path("a.json"))


def test_praatio_reads_the_textgrid(tmp_path):
    replace(BEE, words=(Word(0.2, 0.5, 'čé "b"'),)).save(tmp_path / "a.TextGrid")
    grid = textgrid.openTextgrid(str(tmp_path / "a.TextGrid"), False, reportingMode="error")
    assert [tuple(each) for each in grid.getTier("visemes").entries] == [
        (v.start, v.end, v.name) for v in BEE
    ]
    assert [tuple(each) for each in grid.getTier("words").entries] == [(0.2, 0.5, 'čé "b"')]
    assert [tuple(each) for each in grid.getTier("gaps").entries] == [(0.5, 0.8, "no face")]


def test_pympi_reads_the_elan_file(tmp_path):
    replace(BEE, words=(Word(0.2, 0.5, "<b&e>"),)).save(tmp_path / "a.eaf")
    eaf = pympi.Elan.Eaf(str(tmp_path / "a.eaf"))
    visemes = [(0, 200, "sil"), (200, 300, "PP"), (300, 500, "ih"), (800, 1000, "sil")]
    assert eaf.get_annotation_data_for_tier("visemes") == visemes
    assert eaf.get_annotation_data_for_tier("words") == [(200, 500, "<b&e>")]
    assert eaf.media_descriptors[0]["MEDIA_URL"] == "file:///talks/hi.wav"


def test_webvtt_reads_the_cues():
    cues = webvtt.from_string(render_track(track_of(("sil", 3661.25), ("PP", 3661.5)), "vtt"))
    assert [(cue.start, cue.end, cue.text) for cue in cues] == [
        ("00:00:00.000", "01:01:01.250", "sil"),
        ("01:01:01.250", "01:01:01.500", "PP"),
    ]


@pytest.mark.parametrize(("format", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_tables_hold_every_segment_and_no_formula(format, delimiter):
    text = render_track(replace(BEE, words=(Word(0.2, 0.5, "=SUM(1,2)"),)), format)
    rows = list(csv.DictReader(io.StringIO(text), delimiter=delimiter))
    assert list(rows[1].values())[:7] == ["0.200", "0.300", "1", "PP", "0.900", "'=SUM(1,2)", ""]
    assert list(rows[3].values())[:7] == ["0.500", "0.800", "", "", "", "", "no face"]


LITERALS = {
    "mlf": '#!MLF!#\n"*/hi.rec"\n0 2000000 sil\n2000000 3000000 PP bee\n3000000 5000000 ih\n'
    "8000000 10000000 sil\n.\n",
    "ctm": "hi 1 0.000 0.200 sil 0.900\nhi 1 0.200 0.100 PP 0.900\nhi 1 0.300 0.200 ih 0.900\n"
    "hi 1 0.800 0.200 sil 0.900\n",
    "polly": '{"time":0,"type":"viseme","value":"sil"}\n'
    '{"time":200,"type":"word","start":0,"end":3,"value":"bee"}\n'
    '{"time":200,"type":"viseme","value":"p"}\n{"time":300,"type":"viseme","value":"i"}\n'
    '{"time":500,"type":"viseme","value":"sil"}\n{"time":800,"type":"viseme","value":"sil"}\n',
    "talkinghead": '{"words": ["bee"], "wtimes": [200], "wdurations": [300], '
    '"visemes": ["PP", "I"], "vtimes": [200, 300], "vdurations": [100, 200]}\n',
    "moho": "MohoSwitch1\n1 X\n6 A\n8 B\n13 X\n25 X\n",
    "opentoonz": "MohoSwitch1\n1 rest\n6 MBP\n8 etc\n13 rest\n25 rest\n",
}


@pytest.mark.parametrize("format", LITERALS)
def test_literal_examples(format):
    assert render_track(BEE, format) == LITERALS[format]


def test_rhubarb_formats_match_its_manual():
    cues = [(0, 0.05, "X"), (0.05, 0.27, "D"), (0.27, 0.31, "C"), (0.31, 0.43, "B"), (0.43, 0.47, "X")]
    tsv, tree, xml = (render_track(HI, f"rhubarb-{kind}", hold_seconds=0) for kind in ("tsv", "json", "xml"))
    assert tsv == "0.00\tX\n0.05\tD\n0.27\tC\n0.31\tB\n0.43\tX\n0.47\tX\n"
    assert json.loads(tree) == {
        "metadata": {"soundFile": "/talks/hi.wav", "duration": 0.47},
        "mouthCues": [{"start": start, "end": end, "value": shape} for start, end, shape in cues],
    }
    root = ElementTree.fromstring(xml.encode())
    assert (root.tag, root.findtext("metadata/duration")) == ("rhubarbResult", "0.47")
    listed = root.findall("mouthCues/mouthCue")
    assert [(float(cue.get("start")), float(cue.get("end")), cue.text) for cue in listed] == cues


@seeded
@given(tracks(), st.sampled_from([12, 24, 29.97, 100]), st.sampled_from([0, 0.08, 0.2]))
def test_shapes_never_flicker(track, rate, hold):
    cues = mouth_cues(track, rate, hold)
    assert cues[0].start == 0
    assert all(a.end == b.start and a.shape != b.shape for a, b in pairwise(cues))
    assert len(cues) == 1 or min(cue.end - cue.start for cue in cues) >= max(round(hold * rate), 1)


def test_a_brief_closure_is_kept_and_a_brief_vowel_dropped():
    track = track_of(("aa", 0.2), ("PP", 0.22), ("aa", 0.5), ("ou", 0.52), ("nn", 0.7), ("sil", 1))
    shown = [(cue.start, cue.shape) for cue in mouth_cues(track, 100, 0.08)]
    assert shown == [(0, "D"), (20, "A"), (28, "D"), (52, "H"), (70, "X")]


def shapes_of(track, **settings):
    return "".join(render_track(track, "rhubarb-tsv", hold_seconds=0, **settings).split()[1::2])


def test_only_a_long_stressed_vowel_opens_wide():
    def said(seconds, intensity=None, word="thug"):
        track = track_of(("TH", 0.1), ("aa", 0.1 + seconds), words=(Word(0, 0.1 + seconds, word),))
        return replace(track, visemes=(track.visemes[0], replace(track.visemes[1], intensity=intensity)))

    assert [shapes_of(said(0.2)), shapes_of(said(0.2, 0.9))] == ["BDX", "BDX"]
    assert [shapes_of(each) for each in (said(0.06), said(0.2, 0.6), said(0.2, 0.9, "The"))] == ["BCX"] * 3
    assert shapes_of(said(0.2, 0.2)) == "BX"


def test_the_extended_shapes_are_optional():
    track = track_of(("sil", 0.2), ("FF", 0.4), ("nn", 0.6), ("E", 0.8), ("sil", 1))
    assert [shapes_of(track, shapes=each) for each in (None, "gx", "none", "")] == [
        "XGHCXX",
        "XGCXX",
        *["ACAA"] * 2,
    ]
    assert render_track(track, "opentoonz", shapes="H") == "MohoSwitch1\n1 MBP\n11 L\n15 E\n20 MBP\n25 MBP\n"
    with pytest.raises(UsageError, match="some of the letters GHX"):
        shapes_of(track, shapes="GZ")


@seeded
@given(tracks(), st.sampled_from([1, 24, 29.97, 120]))
def test_curves_are_normalised_at_any_rate(track, fps):
    table = np.loadtxt(
        io.StringIO(render_track(track, "curves", fps=fps)), delimiter=",", skiprows=1, ndmin=2
    )
    assert np.allclose(table[:, 0], np.arange(len(table)) / fps, atol=1e-4)
    assert table[-1, 0] > track.duration - 1 / fps - 1e-4
    assert table[:, 1:].min() >= 0 and np.allclose(table[:, 1:].sum(axis=1), 1, atol=0.005)


def test_curves_blend_neighbours_and_close_the_lips():
    track = track_of(("aa", 0.2), ("ou", 0.4), ("PP", 0.42), ("aa", 0.6))
    rows = list(csv.DictReader(io.StringIO(render_track(track, "curves", fps=10))))
    assert (rows[1]["aa"], rows[2]["aa"], rows[2]["ou"], rows[4]["PP"]) == (
        "1.000",
        "0.500",
        "0.500",
        "1.000",
    )


def test_a_viseme_beyond_the_fifteen_exports_as_its_stand_in():
    track = Track("a.wav", 1, (Viseme(0, 1, 15, "uv"),), exports={"uv": "ou"})
    assert render_track(track, "rhubarb-tsv") == "0.00\tF\n1.00\tX\n"
    assert "\tuv\t" in render_track(track, "tsv")


def test_the_extension_chooses_the_format(tmp_path):
    assert [format_of(f"a.b{suffix_of(name).upper()}") for name in FORMATS] == list(FORMATS)
    with pytest.raises(UsageError, match="names no format"):
        BEE.save(tmp_path / "a.docx")
    with pytest.raises(UsageError, match="no fps setting"):
        render_track(BEE, "json", fps=24)


def test_a_prediction_is_no_label_even_after_praat_saves_it(tmp_path):
    path = tmp_path / "a.TextGrid"
    BEE.save(path)
    assert read_labels(path, bundled_inventory()) is None
    textgrid.openTextgrid(str(path), True).save(str(path), "short_textgrid", True)
    assert read_labels(path, bundled_inventory()) is None
    HI.save(path, force=True)
    assert '"aa"' in path.read_text()


def test_a_corrected_prediction_is_not_overwritten(tmp_path):
    path = tmp_path / "a.TextGrid"
    BEE.save(path)
    path.write_text(path.read_text().replace('"PP"', '"FF"'))
    with pytest.raises(InputError, match="has been edited"):
        BEE.save(path)
    assert '"FF"' in path.read_text()


def test_labels_are_not_replaced_by_a_prediction(tmp_path):
    path, labels = tmp_path / "a.TextGrid", Labels(Path("a.txt"), (), HI.visemes)
    path.write_text(render_labels(labels, 0.47))
    with pytest.raises(InputError, match="choose another output"):
        BEE.save(path)


@pytest.mark.parametrize("name", ["a.MP4", "a.txt", "b.lab", "transcripts.tsv", "in.json", "link.json"])
def test_an_output_never_replaces_an_input_or_a_label(tmp_path, name):
    for each in ("a.MP4", "b.lab", "in.json"):
        (tmp_path / each).write_text("mine")
    (tmp_path / "link.json").symlink_to("in.json")
    with pytest.raises(InputError, match="choose another output"):
        check_output(tmp_path / name, [tmp_path / "in.json"])


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    save_track(BEE, pipe, format="moho")
    assert os.read(reader, 1000).decode() == LITERALS["moho"] and pipe.is_fifo()
    os.close(reader)
