"""Cutting a long recording with one transcript into utterances that Baum-Welch can take.

A flat start cannot find its way through minutes of speech. The bundled model can, in any language,
because it needs only to know roughly where the pauses fall in a known string of visemes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, groupby

from visemic.bundled import BUNDLED
from visemic.data.errors import InputError
from visemic.data.frames import Frames
from visemic.data.language.lexicon import Lexicon
from visemic.data.segments import Span
from visemic.decoding.forced import align_phones
from visemic.models.search import Pruning
from visemic.recognisers.store import load_model
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.stages.spectra import FRAME_RATE_HZ
from visemic.stages.sphinx import Phone

LONGEST_UNCUT_FRAMES = 2000
_SHORTEST_FRAMES, _LONGEST_FRAMES = 200, 800
_MARGIN_FRAMES = 100
"""The most of a pause that is kept at each end."""
_PRUNING = Pruning(beam=200.0, most=5000)

Part = tuple[slice, tuple[str, ...]]


def cut(
    recording: Recording, words: tuple[str, ...], lexicon: Lexicon, frames: int, cache: Cache
) -> list[Part]:
    """The frames and the words of each utterance."""
    if frames <= LONGEST_UNCUT_FRAMES:
        return [(slice(0, frames), words)]
    return [
        (slice(*(round(edge * FRAME_RATE_HZ) for edge in span)), words[phones[0].word : phones[-1].word + 1])
        for span, phones in rough_phones(recording, words, lexicon, cache)
    ]


def rough_phones(
    recording: Recording, words: Sequence[str], lexicon: Lexicon, cache: Cache
) -> list[tuple[Span, list[Phone]]]:
    """Each utterance's span and its phones, without the pauses. Times count from the recording's start."""
    model = load_model(BUNDLED["audio"])
    duration = 0.0

    def blocks() -> Iterator[Frames]:
        nonlocal duration
        for block in model.observe(recording, cache):
            duration += block.size / FRAME_RATE_HZ
            yield block

    phones = align_phones(model, words, lexicon, blocks(), _PRUNING)
    if not phones:
        raise InputError(recording.path, "its transcript does not match its sound")
    by_word = [list(group) for _, group in groupby(phones, lambda phone: phone.word)]
    starts = [round(word[0].start * FRAME_RATE_HZ) for word in by_word]
    ends = [round(word[-1].end * FRAME_RATE_HZ) for word in by_word]
    return [
        ((start / FRAME_RATE_HZ, end / FRAME_RATE_HZ), list(chain.from_iterable(by_word[places])))
        for start, end, places in _at_pauses(starts, ends, round(duration * FRAME_RATE_HZ))
    ]


def _at_pauses(starts: Sequence[int], ends: Sequence[int], frames: int) -> Iterator[tuple[int, int, slice]]:
    """First frame, end frame and words. Each ends at the longest pause that leaves it a fair length."""
    following = [*starts[1:], frames]
    first = start = 0
    while first < len(starts):
        start, stop = max(start, starts[first] - _MARGIN_FRAMES), first + 1
        while stop < len(starts) and ends[stop] - start <= _LONGEST_FRAMES:
            stop += 1
        choices = [i for i in range(first, stop) if ends[i] - start >= _SHORTEST_FRAMES]
        if stop < len(starts) and choices:
            stop = 1 + max(choices, key=lambda i: following[i] - ends[i])
        last = ends[stop - 1]
        end = min((last + following[stop - 1] + 1) // 2, last + _MARGIN_FRAMES, frames)
        yield start, end, slice(first, stop)
        first, start = stop, end
