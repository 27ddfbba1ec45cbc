"""Every editable format is read back, with what a person has changed in it."""

import csv
import json
import random
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pympi
import pytest
from praatio import textgrid

from visemic.data.errors import InputError
from visemic.data.formats import EDITABLE, render_track, suffix_of
from visemic.data.label_files import read_labels
from visemic.data.language.inventory import bundled_inventory
from visemic.data.segments import Gap, Reading, Viseme, Word
from visemic.data.track import Track, load_track

TRACK = Track(
    'lines/čé, "a".wav',
    1.500375,
    (
        Viseme(0.0, 0.2, 0, "sil", 0.99),
        Viseme(0.2, 0.3, 1, "PP", 0.9, 0.7),
        Viseme(0.3, 0.5, 12, "ih", 0.8, 0.55),
        Viseme(0.5, 0.6, 1, "PP", 0.7, 0.3),
        Viseme(0.6, 0.7, 16, "J", 0.6, 0.0),
        Viseme(1.0, 1.500375, 0, "sil", 0.5),
    ),
    gaps=(Gap(0.7, 0.8, "no face"), Gap(0.8, 1.0, "mouth hidden")),
    words=(Word(0.2, 0.5, "=bé"), Word(0.5, 0.7, "=bé")),
    nbest=(Reading("bé bé", 0.5),),
    warnings=("damaged data",),
    exports={"eh": "E", "J": "ih"},
    evidence="both",
    model="mine",
    offset=0.0,
)
each_format = pytest.mark.parametrize("format", EDITABLE)


def saved(folder, format, track=TRACK):
    track.save(path := folder / f"a{suffix_of(format)}")
    return path


def outline(track):
    return [(each.start, getattr(each, "name", None) or each.reason) for each in track.timeline()]


def changed(*edits):
    segments = outline(TRACK)
    for place, segment in edits:
        segments[place] = segment
    return segments


@each_format
def test_the_round_trip_changes_nothing(tmp_path, format):
    path = saved(tmp_path, format)
    assert load_track(path) == TRACK
    load_track(path).save(again := path.with_stem("again"))
    assert again.read_text() == path.read_text()


@each_format
@pytest.mark.parametrize("name", ["speech.words.json", "lips.words.json", "bundled-lips.free.json"])
def test_a_decoded_track_exports_the_same_after_the_round_trip(tmp_path, format, name):
    track = load_track(Path(__file__).parents[1] / "stored/version1" / name)
    again = load_track(saved(tmp_path, format, track))
    assert again.visemes == track.visemes
    for other in (format, "arkit", "rhubarb-json", "polly"):
        assert render_track(again, other) == render_track(track, other)


def edit_rows(path, change):
    """Change the rows of visemes as a person would, in JSON or in a table."""
    if path.suffix == ".json":
        tree = json.loads(path.read_text())
        change(tree["visemes"])
        path.write_text(json.dumps(tree))
        return
    delimiter = "," if path.suffix == ".csv" else "\t"
    rows = list(csv.DictReader(path.read_text().splitlines(), delimiter=delimiter))
    change(rows)
    with path.open("w") as file:
        table = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        table.writeheader()
        table.writerows(rows)


@pytest.mark.parametrize("format", ["json", "csv", "tsv"])
@pytest.mark.parametrize(
    ("row", "cells", "wanted"),
    [
        (1, {"viseme": "ff"}, (1, (0.2, "FF"))),
        (1, {"end": 0.25}, (2, (0.25, "ih"))),
        (1, {"end": 0.35}, (2, (0.35, "ih"))),
        (2, {"start": 0.25}, (2, (0.25, "ih"))),
        (2, {"start": 0.35}, (2, (0.35, "ih"))),
        (4, {"end": 0.75}, (5, (0.75, "no face"))),
    ],
)
def test_one_name_or_one_side_of_a_boundary_is_enough(tmp_path, caplog, format, row, cells, wanted):
    edit_rows(path := saved(tmp_path, format), lambda rows: rows[row].update(cells))
    track = load_track(path)
    assert outline(track) == changed(wanted) and not caplog.text
    assert [each.end for each in track.timeline()] == [*(start for start, _ in outline(track)[1:]), 1.500375]
    assert track.visemes[1].id == (2 if "viseme" in cells else 1)


@pytest.mark.parametrize("format", ["json", "csv"])
def test_a_deleted_row_is_a_rest(tmp_path, caplog, format):
    edit_rows(path := saved(tmp_path, format), lambda rows: rows.pop(2))
    assert outline(load_track(path)) == changed((2, (0.3, "sil")))
    assert "no entry covers 0.3 to 0.5 s" in caplog.text


def test_a_table_that_a_spreadsheet_sorted_and_saved_in_another_locale(tmp_path):
    text = "Viseme;Start;End;Word\r\nI;0,3;0,5;bee\r\nsil;0;0,2;\r\n;;;\r\nPP;0,2;0,3;bee\r\n"
    (path := tmp_path / "a.csv").write_text(text, "utf-8-sig")
    track = load_track(path)
    assert outline(track) == [(0, "sil"), (0.2, "PP"), (0.3, "ih")]
    assert (track.duration, track.words) == (0.5, (Word(0.2, 0.5, "bee"),))


def test_corrections_in_praat_keep_the_intensities_and_may_fill_a_gap(tmp_path):
    grid = textgrid.openTextgrid(str(path := saved(tmp_path, "textgrid")), False)
    entries = [tuple(entry) for entry in grid.getTier("visemes").entries]
    entries[1:3] = [(0.2, 0.33, "FF"), (0.33, 0.45, "ih")]
    entries.insert(-1, (0.9, 1.0, "aa"))
    grid.replaceTier("visemes", grid.getTier("visemes").new(entries=entries))
    grid.save(str(path), "short_textgrid", True)
    track = load_track(path)
    assert outline(track)[1:4] == [(0.2, "FF"), (0.33, "ih"), (0.45, "sil")]
    assert outline(track)[6:] == [(0.7, "no face"), (0.8, "mouth hidden"), (0.9, "aa"), (1.0, "sil")]
    assert [viseme.intensity for viseme in track.visemes[1:3]] == [0.7, 0.55]


def test_a_corrected_textgrid_still_serves_as_labels(tmp_path):
    track = replace(TRACK, duration=0.5, visemes=TRACK.visemes[:3], gaps=(), words=(Word(0.2, 0.5, "bee"),))
    grid = textgrid.openTextgrid(str(path := saved(tmp_path, "textgrid", track)), False)
    grid.removeTier("visemic")
    grid.save(str(path), "long_textgrid", True)
    labels = read_labels(path, bundled_inventory())
    assert ([viseme.name for viseme in labels.visemes], labels.words) == (["sil", "PP", "ih"], ("bee",))


def test_an_annotation_shortened_in_elan_takes_its_neighbour_along(tmp_path):
    eaf = pympi.Elan.Eaf(str(path := saved(tmp_path, "elan")))
    eaf.remove_annotation("visemes", 250)
    eaf.add_annotation("visemes", 200, 270, "FF")
    eaf.to_file(str(path))
    assert outline(load_track(path)) == changed((1, (0.2, "FF")), (2, (0.27, "ih")))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "start,end,viseme\n0,soon,PP\n", 'line 2: "soon" is no number'),
        ("a.csv", "start,end,viseme\n0,1,QQ\n", 'at 0 s, "QQ" is no viseme'),
        ("a.csv", "start,end,viseme\n0,5,0,7,PP\n", "line 2: the row has 5 cells"),
        ("a.csv", "start,end,viseme\n0,1,PP\n0.2,0.4,aa\n", "overlap"),
        ("a.tsv", "file\ttext\na\thello\n", "is not a track"),
        ("a.tsv", "", "the table is empty"),
        ("a.eaf", "<ANNOTATION_DOCUMENT>", "its XML is damaged"),
        ("a.eaf", "<ANNOTATION_DOCUMENT/>", 'no tier named "visemes"'),
        ("a.arkit.csv", "time,jawOpen\n0,0\n", "the arkit format cannot be read back"),
    ],
)
def test_what_cannot_be_read_gets_one_line(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        load_track(tmp_path / name)


@each_format
def test_a_slip_of_the_keyboard_never_ends_in_a_traceback(tmp_path, format):
    path, chance = saved(tmp_path, format), random.Random(0)
    text = path.read_text()
    for _ in range(300):
        place = chance.randrange(len(text))
        path.write_text(text[:place] + chance.choice(["", *'019-.,"x\n']) + text[place + 1 :])
        with suppress(InputError):
            track = load_track(path)
            edges = [
                0,
                *(edge for each in track.timeline() for edge in (each.start, each.end)),
                track.duration,
            ]
            assert edges[::2] == edges[1::2] and edges == sorted(edges)
