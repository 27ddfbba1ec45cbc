import csv
import io
from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from visemic.data.curves import mouth_curves
from visemic.data.errors import InputError, UsageError
from visemic.data.formats import render_track
from visemic.data.language.inventory import MPEG4
from visemic.data.rigs import guess_rig, load_rig
from visemic.data.segments import Viseme
from visemic.data.track import Track

SIDED = (
    "browDown browOuterUp cheekSquint eyeBlink eyeLookDown eyeLookIn eyeLookOut eyeLookUp eyeSquint eyeWide "
    "jaw mouth mouthDimple mouthFrown mouthLowerDown mouthPress mouthSmile mouthStretch mouthUpperUp "
    "noseSneer"
)
UNSIDED = (
    "browInnerUp cheekPuff jawForward jawOpen mouthClose mouthFunnel mouthPucker mouthRollLower "
    "mouthRollUpper mouthShrugLower mouthShrugUpper tongueOut"
)
ARKIT = [*UNSIDED.split(), *(name + side for name in SIDED.split() for side in ("Left", "Right"))]
"""The members of Apple's ARFaceAnchor.BlendShapeLocation."""
OCULUS = [f"viseme_{name}" for name in (*MPEG4[:12], "I", "O", "U")]


def track_of(*rows, evidence=""):
    """Each row is a name, its seconds and its intensity."""
    edges = [0, *accumulate(seconds for _, seconds, _ in rows)]
    visemes = tuple(
        Viseme(start, end, MPEG4.index(name), name, 1, intensity)
        for start, end, (name, _, intensity) in zip(edges, edges[1:], rows, strict=False)
    )
    return Track("a.wav", edges[-1], visemes, evidence=evidence)


def columns(track, format, **settings):
    header, *rows = csv.reader(io.StringIO(render_track(track, format, **settings)))
    return dict(zip(header, np.array(rows, float).T, strict=True))


MA = track_of(("sil", 0.3, None), ("PP", 0.1, 0.5), ("aa", 0.4, 0.5), ("sil", 0.3, None))


def test_each_rig_has_the_names_of_its_specification():
    assert len(ARKIT) == 52 and sorted(columns(MA, "arkit")) == sorted(["time", *ARKIT])
    assert list(columns(MA, "vrm")) == ["time", "aa", "ih", "ou", "ee", "oh"]
    assert list(columns(MA, "oculus")) == ["time", *OCULUS]
    assert load_rig("vrm").weights.sum(axis=1).max() <= 1


def test_intensity_scales_a_vowel_and_a_new_viseme_is_as_strong_as_the_others():
    assert columns(MA, "vrm")["aa"].max() == 0.5
    added = track_of(("aa", 0.4, 0.5), ("sil", 0.3, None), ("oh", 0.4, None))
    assert columns(added, "vrm")["oh"].max() == 0.5
    assert columns(track_of(("oh", 0.4, None)), "vrm")["oh"].max() == 1


def test_the_lips_round_ahead_of_a_vowel_and_the_mouth_leads_the_sound():
    rows = ("sil", 0.3, None), ("SS", 0.3, 1), ("ou", 0.3, 1)
    early, late = mouth_curves(track_of(*rows), np.array([0.4, 0.53]))[:, MPEG4.index("ou")]
    assert early == 0 and late > 0.15
    heard = mouth_curves(track_of(*rows, evidence="audio"), np.array([0.49]))
    assert heard[0, MPEG4.index("ou")] == pytest.approx(late)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(["PP", "FF", "aa", "ou", "kk"]), st.floats(0.01, 0.2), st.floats(0, 1)),
        min_size=1,
    ),
    st.sampled_from([1, 8, 24, 29.97, 120]),
    st.sampled_from(["audio", "video"]),
)
def test_the_lips_meet_on_every_closure_at_any_rate(rows, fps, evidence):
    track = track_of(*rows, evidence=evidence)
    arkit, vrm, oculus = (columns(track, name, fps=fps) for name in ("arkit", "vrm", "oculus"))
    shut = (arkit["jawOpen"] == 0) & (vrm["aa"] + vrm["ou"] + vrm["ih"] == 0) & (oculus["viseme_PP"] == 1)
    for viseme in track:
        distances = abs(np.arange(len(shut)) / fps - (viseme.start + viseme.end) / 2)
        assert viseme.name != "PP" or shut[distances <= distances.min() + 1e-9].any()
    assert np.allclose(sum(oculus[name] for name in OCULUS), 1, atol=0.005)


@pytest.mark.parametrize(
    ("names", "rig", "moved"),
    [
        ([*ARKIT, *OCULUS], "oculus", 15),
        ([f"blendShape1.{name[0].upper()}{name[1:]}" for name in ARKIT], "arkit", 21),
        (["jawOpen", "mouthSmile_L", "mouthSmile.R", "eyeBlink_L"], "arkit", 3),
        ([f"vrc.v_{name.lower()}" for name in MPEG4], "oculus", 15),
        (["Fcl_MTH_A", "Fcl_MTH_I", "Fcl_MTH_U", "Fcl_MTH_E", "Fcl_MTH_O", "Fcl_EYE_Joy"], "vrm", 5),
        (list("あいうえお"), "vrm", 5),
        (list("ABCDEFX"), "rhubarb", 7),
    ],
)
def test_a_rig_is_guessed_from_the_names_of_the_shapes(names, rig, moved):
    guessed = guess_rig(names)
    assert (guessed.name, len(guessed.match(names))) == (rig, moved)


def test_a_shape_under_two_names_is_moved_once():
    assert load_rig("oculus").match(["vrc.v_aa", "あ", "E", "viseme_E"]) == {"vrc.v_aa": 10, "viseme_E": 11}


def test_unknown_shapes_fit_no_rig():
    assert guess_rig(["Key 1", "Key.001", "blink", ""]) is None


@pytest.mark.parametrize(
    "text",
    ["viseme,Open,=Shut\naa,0.8,\npp,,1\n", "shape;aa;PP\nOpen;0,8;0\n=Shut;0;1\n"],
    ids=["rows", "columns"],
)
def test_a_table_of_the_users_own_is_a_rig(tmp_path, text):
    (table := tmp_path / "mine.csv").write_text(text)
    curves = columns(MA, "curves", rig=table)
    assert {name: curve.max() for name, curve in curves.items()} == {"time": 1.1, "Open": 0.4, "'=Shut": 1}
    with pytest.raises(InputError, match="is an input"):
        MA.save(table, format="curves", rig=table)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,Open\naa,1\n", "line 1: is not a rig"),
        ("viseme,Open\naa,80\n", "line 2: a weight is 80; wanted 0 to 1"),
        ("viseme,Open\nah,1\n", 'line 2: "ah" is no viseme'),
        ("viseme,Open\nih,1\nI,1\n", 'line 3: "ih" is listed twice'),
        ("viseme,Open,Open\naa,1,1\n", '"Open" is listed twice'),
    ],
)
def test_a_wrong_table_gets_one_line(tmp_path, text, cause):
    (tmp_path / "mine.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_rig(tmp_path / "mine.csv")


def test_an_unknown_rig_lists_the_known_ones():
    with pytest.raises(UsageError, match="choose from oculus, arkit, vrm"):
        load_rig("unreal")
