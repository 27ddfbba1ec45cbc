import numpy as np
import pytest

import visemic
from visemic.data.language.text import split_words
from visemic.data.scoring import count_errors

pytest.importorskip("transformers")
TINY = "openai/whisper-tiny"


def test_its_words_are_timed_by_our_aligner(reading, hear):
    path, lines, starts = reading
    track = visemic.decode(hear(path)[: round(starts[3] * 16_000)], sample_rate=16_000, transcribe=TINY)
    said = split_words(" ".join(word.word for word in track.words))
    assert count_errors(" ".join(lines[:3]).split(), said).accuracy > 0.75
    assert min(abs(word.start - starts[2]) for word in track.words) < 0.8 and not track.warnings


def test_it_invents_no_words_in_silence_or_a_tune():
    times = np.arange(96_000) / 16_000
    pitches = np.repeat(220 * 2 ** (np.random.default_rng(0).integers(12, size=24) / 12), 4000)
    tune = sum(np.sin(2 * np.pi * k * pitches * times) / k**2 for k in range(1, 6)) * np.exp(
        -8 * (times % 0.25)
    )
    assert visemic.decode(np.append(0 * times, 0.3 * tune), sample_rate=16_000, transcribe=TINY).words == ()


def test_a_folder_with_no_model_gets_one_line(tmp_path):
    with pytest.raises(visemic.UsageError, match="give a folder with --whisper"):
        visemic.decode(np.zeros(16_000), sample_rate=16_000, transcribe=tmp_path)
