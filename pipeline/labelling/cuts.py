"""Cutting a long recording with one transcript into utterances that Baum-Welch can take.

A flat start cannot find its way through minutes of speech. The bundled model can, in any language,
because it needs only to know roughly where the pauses fall in a known string of visemes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from visemic.bundled import BUNDLED
from visemic.cache import Cache
from visemic.data.errors import InputError
from visemic.data.grammar import Grammar
from visemic.data.inventory import MPEG4, SILENCE
from visemic.data.lexicon import Lexicon, Pronunciation
from visemic.model import load_model
from visemic.models.graph import word_graph
from visemic.models.search import Pruning, Search
from visemic.recording import Recording
from visemic.stages.mfcc import FRAME_RATE_HZ
from visemic.stages.sphinx import Phone
from visemic.words import Said, Spelling, words_on

LONGEST_UNCUT_FRAMES = 2000
_SHORTEST_FRAMES, _LONGEST_FRAMES = 200, 800
_MARGIN_FRAMES = 100
"""The most of a pause that is kept at each end."""
_PRUNING = Pruning(beam=200.0, most=5000)

Part = tuple[slice, tuple[str, ...]]
Span = tuple[float, float]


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
    model, grammar = load_model(BUNDLED["audio"]), Grammar.of_phrases([words])
    sounds = {word: _by_nearest_visemes(word, lexicon) for word in words}
    search = Search(model.hmms, word_graph(grammar, sounds.__getitem__), _PRUNING)
    for block in model.observe(recording, cache):
        search.push(model.score(block.values))
    if not (path := search.best()):
        raise InputError(recording.path, "its transcript does not match its sound")
    said, segments = words_on(path, grammar), (each for each in path.segments if each.symbol != SILENCE)
    parts = []
    for start, end, places in _at_pauses(said, search.frames):
        phonemes = [(each, place) for place in places for each in sounds[words[place]][said[place].spelling]]
        phones = [
            Phone(segment.start / FRAME_RATE_HZ, segment.end / FRAME_RATE_HZ, phoneme, place, 0.0)
            for (phoneme, place), segment in zip(phonemes, segments, strict=False)
        ]
        parts.append(((start / FRAME_RATE_HZ, end / FRAME_RATE_HZ), phones))
    return parts


def _by_nearest_visemes(word: str, lexicon: Lexicon) -> dict[Spelling, Pronunciation]:
    """The word's pronunciations, by their MPEG-4 visemes. A phoneme that looks like silence still sounds."""
    inventory = lexicon.inventory
    ids = [MPEG4.index(inventory.exports.get(name, name)) or MPEG4.index("kk") for name in inventory.names]
    return {
        tuple(ids[k] for k in inventory.ids_of(each)): each for each in lexicon.pronunciations(word)[::-1]
    }


def _at_pauses(said: Sequence[Said], frames: int) -> Iterator[tuple[int, int, range]]:
    """First frame, end frame and words. Each ends at the longest pause that leaves it a fair length."""
    following = [*(each.start for each in said[1:]), frames]
    first = start = 0
    while first < len(said):
        start, stop = max(start, said[first].start - _MARGIN_FRAMES), first + 1
        while stop < len(said) and said[stop].end - start <= _LONGEST_FRAMES:
            stop += 1
        choices = [i for i in range(first, stop) if said[i].end - start >= _SHORTEST_FRAMES]
        if stop < len(said) and choices:
            stop = 1 + max(choices, key=lambda i: following[i] - said[i].end)
        last = said[stop - 1].end
        end = min((last + following[stop - 1] + 1) // 2, last + _MARGIN_FRAMES, frames)
        yield start, end, range(first, stop)
        first, start = stop, end
