import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from visemic.data.frames import Frames, join
from visemic.stages.describe import FEATURES, GROUPS
from visemic.stages.descriptors import descriptors
from visemic.stages.mouth import track_mouths
from visemic.stages.pca import fit_pca
from visemic.stages.quantise import SYMBOLS, Codebooks
from visemic.stages.resample import resample
from visemic.stages.video import pictures_of
from visemic.synthetic import draw_utterance

TEXT = "mouth show father we are joke"


def mouths_in(frames, fps=25):
    return join(track_mouths(pictures_of(frames, fps)))


def likeness(a, b):
    frames = min(len(a), len(b))
    return np.corrcoef(a[:frames].ravel(), b[:frames].ravel())[0, 1]


@pytest.fixture(scope="module")
def said():
    return draw_utterance(TEXT, 1)


@pytest.fixture(scope="module")
def mouths(said):
    return mouths_in(said.frames)


@pytest.fixture(scope="module")
def features(mouths):
    return join(descriptors([mouths])).values


@pytest.mark.parametrize(
    "change",
    [lambda f: f[:, :, ::-1], lambda f: f // 2 + 20, lambda f: f.repeat(2, axis=1).repeat(2, axis=2)],
    ids=["mirror", "dim", "twice the size"],
)
def test_the_camera_makes_little_difference(said, features, change):
    assert likeness(features, join(descriptors([mouths_in(change(said.frames))])).values) > 0.8
    assert likeness(features, features[5:]) < 0.5


def test_any_frame_rate_gives_the_same_50_frames_a_second(said, features):
    fast = join(descriptors([mouths_in(draw_utterance(TEXT, 1, fps=60).frames, 60)]))
    assert features.shape == (2 * len(said.frames), FEATURES)
    assert np.diff(fast.times) == pytest.approx(0.02) and likeness(features, fast.values) > 0.8


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("size", [1, 7, 80])
def test_blocks_leave_no_seams(mouths, size, live):
    turns = (
        mouths._replace(times=mouths.times + at, ends=mouths.ends + at)
        for at in mouths.ends[-1] * np.arange(4)
    )
    whole = join(turns)
    blocks = (whole.cut(first, first + size) for first in range(0, whole.size, size))
    cut, uncut = (join(descriptors(each, live=live)).values for each in (blocks, [whole]))
    # Sampling rounds to a 32nd of a pixel, so a rare value differs a little.
    assert np.abs(cut - uncut).mean(axis=1).max() < 0.05 * uncut.std()


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.floats(0.004, 0.1), min_size=1, max_size=60), st.integers(1, 9))
def test_resampling_tiles_the_duration_and_keeps_a_ramp(steps, size):
    ends = np.cumsum(steps)
    times = ends - steps
    source = Frames(times, ends, np.ones(len(ends)), ((times + ends) / 2)[:, None])
    frames = join(resample(source.cut(first, first + size) for first in range(0, source.size, size)))
    assert (
        frames.times[0] == 0 and frames.ends[-1] == ends[-1] and (frames.times[1:] == frames.ends[:-1]).all()
    )
    assert frames.values[:, 0] == pytest.approx(
        np.clip(frames.times + 0.01, *source.values[[0, -1], 0]), abs=1e-6
    )


def test_components_are_uncorrelated_and_fall_in_size(features):
    components = features @ fit_pca(features, (4, 1, 1, 1), GROUPS)
    moments = (components.T @ components / len(components))[:4, :4]
    assert moments == pytest.approx(np.diag(sorted(np.diag(moments), reverse=True)), abs=1e-3)


def test_each_frame_takes_its_nearest_codeword():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(600, 10)).astype(np.float32)
    books = Codebooks.fit(values, 3, 0.5, rng)
    assert books.codewords.shape == (3, SYMBOLS, 5)
    for chosen, codewords, symbols in zip(
        books.features, books.codewords, books.symbols(values).T, strict=True
    ):
        distances = np.square(values[:, None, chosen] - codewords).sum(axis=2)
        assert distances[np.arange(600), symbols] == pytest.approx(distances.min(axis=1), abs=1e-4)
