import kaldi_native_fbank as kaldi
import numpy as np
import pytest

from visemic.data.frames import join
from visemic.stages import mfcc
from visemic.stages.sound import from_arrays
from visemic.synthetic.voice import say


def features(blocks, rate_hz=16_000, **options):
    return join(mfcc.features(mfcc.cepstra(blocks, rate_hz), **options))


@pytest.fixture(scope="module")
def sound():
    return say(["father", "banana", "choice", "transit"] * 4)[0]


@pytest.mark.parametrize("rate_hz", [8000, 16_000])
def test_39_features_every_10_ms(sound, rate_hz):
    frames = features(from_arrays([sound[:32_000]], 16_000, rate_hz, live=False), rate_hz)
    assert frames.values.shape == (200, 39)
    assert (frames.times[1], frames.ends[-1]) == (0.01, 2.0)


@pytest.mark.parametrize(("rate_hz", "samples"), [(16_000, 20_085), (8000, 9000), (16_000, 100)])
def test_cepstra_are_kaldis(sound, rate_hz, samples):
    options = kaldi.MfccOptions()
    options.htk_compat, bands, framing = True, options.mel_opts, options.frame_opts
    bands.num_bins, bands.low_freq, bands.high_freq = 26, 60, 0.475 * rate_hz
    framing.samp_freq, framing.window_type, framing.dither, framing.snip_edges = rate_hz, "hamming", 0, False
    computer = kaldi.OnlineMfcc(options)
    computer.accept_waveform(rate_hz, (32768 * sound[:samples]).tolist())
    computer.input_finished()
    wanted = [computer.get_frame(frame) for frame in range(computer.num_frames_ready)]
    np.testing.assert_allclose(join(mfcc.cepstra([sound[:samples]], rate_hz)).values, wanted, atol=0.02)


def test_a_click_is_heard_in_the_frame_that_covers_it():
    sound = np.random.default_rng(0).normal(0, 1e-4, 16_000).astype(np.float32)
    sound[8040:8120] = 0.5
    assert (
        features([sound]).values[49:52, mfcc.ENERGY].min()
        > features([sound]).values[[48, 52], mfcc.ENERGY].max()
    )


@pytest.mark.parametrize("live", [False, True])
def test_blocks_leave_no_seams(sound, live):
    pieces = np.split(sound, np.sort(np.random.default_rng(0).integers(len(sound), size=40)))
    np.testing.assert_allclose(
        features(pieces, live=live).values, features([sound], live=live).values, atol=1e-3
    )


def test_the_level_does_not_matter(sound):
    np.testing.assert_allclose(features([sound / 300]).values, features([sound]).values, atol=0.01)


def test_derivatives_of_a_ramp():
    values = np.zeros((30, mfcc.CEPSTRA), np.float32)
    values[:, 0] = 2 * np.arange(30)
    np.testing.assert_allclose(mfcc.features_of(values)[4:-4, [13, 26]], [[2, 0]] * 22, atol=1e-5)


def test_digital_silence_is_finite_and_known(sound):
    values = features([np.zeros(8000, np.float32), sound]).values
    assert np.isfinite(values).all()
    assert mfcc.soundless(values[:48]).all()
    assert not mfcc.soundless(values[52:]).any()
