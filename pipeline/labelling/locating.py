"""Finding which of a script's tokens are said, roughly when, and where the script and the sound part."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq

from visemic.bundled import BUNDLED
from visemic.data.arrays import Floats
from visemic.data.language.lexicon import Lexicon
from visemic.data.language.script import Token
from visemic.data.segments import Phoneme, Span
from visemic.decoding.decoder import Decoder
from visemic.decoding.script import Script
from visemic.decoding.timeline import phones_of
from visemic.decoding.worded import POOR_FIT, Worded
from visemic.recognisers.store import load_model
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.stages import sphinx

_ANCHOR_WORDS = 3
"""So many words in a row are not matched by chance."""
_MOST_SLIPS = 4
"""Between two anchors, pocketsphinx may mishear so many words of a true script."""


class Said(NamedTuple):
    """A token that was said."""

    place: int
    start: float
    end: float
    phones: tuple[Phoneme, ...] = ()


class Located(NamedTuple):
    """A script's tokens in the order in which they were said. It has none if the script is another's."""

    said: list[Said]
    doubts: list[Span]
    warnings: list[str]


def by_speech_model(recording: Recording, tokens: Sequence[Token], lexicon: Lexicon, cache: Cache) -> Located:
    """The aligner that `decode` uses, with the bundled model. It finds its way in any language."""
    model = load_model(BUNDLED["audio"])
    decoder = Decoder(model, Script(model, tokens, lexicon))
    _, worded, evidence = decoder.search(model.observe(recording, cache), recording)
    if POOR_FIT in worded.warnings:
        return Located([], [], [])
    return Located(_said(worded, evidence.clock), list(worded.doubts), list(worded.warnings))


def by_force(recording: Recording, tokens: Sequence[Token], lexicon: Lexicon, cache: Cache) -> list[Said]:
    """Every token that is surely speech, however badly it fits."""
    model = load_model(BUNDLED["audio"])
    _, worded, evidence = Decoder(model, Script(model, tokens, lexicon).exact).search(
        model.observe(recording, cache), recording
    )
    return _said(worded, evidence.clock)


def _said(worded: Worded, clock: Floats) -> list[Said]:
    timed = [(word.place, phones_of(word, clock)) for word in worded.words]
    return [Said(place, phones[0].start, phones[-1].end, phones) for place, phones in timed]


def by_pocketsphinx(samples: Floats, tokens: Sequence[Token], lexicon: Lexicon) -> Located:
    """For references. Between the runs of words that it hears as written, a small slip is filled in."""
    places = [place for place, token in enumerate(tokens) if not token.optional]
    names, heard = sphinx.recognise(samples, [tokens[place].pronunciations(lexicon) for place in places])
    blocks = LCSseq.editops(names, [word.word for word in heard]).as_matching_blocks()
    anchors = [block for block in blocks[:-1] if block.size >= _ANCHOR_WORDS]
    located, written, spoken, reached = Located([], [], []), 0, 0, 0.0
    for a, b, size in [*anchors, blocks[-1]] if anchors else ():
        until = heard[b].start if size else len(samples) / sphinx.RATE_HZ
        if max(a - written, b - spoken) > _MOST_SLIPS:
            located.doubts.append((reached, until))
            located.warnings.append(
                f"the script does not match the sound from {reached:.1f} to {until:.1f} s"
            )
        else:
            edges = np.linspace(reached, until, a - written + 1).tolist()
            located.said.extend(map(Said, places[written:a], edges, edges[1:], strict=False))
        located.said.extend(Said(places[a + k], heard[b + k].start, heard[b + k].end) for k in range(size))
        written, spoken, reached = a + size, b + size, heard[b + size - 1].end
    return located
