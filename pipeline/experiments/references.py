"""References for ordinary video, whose transcripts hold names and small slips."""

import json
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version

from visemic.data.corpus import Clip, Corpus
from visemic.data.errors import InputError
from visemic.data.language.pronounce import guess_pronunciation
from visemic.labelling.alignment import sound_of, sounding_seconds, without_holes
from visemic.runtime.cache import Cache, stage_key
from visemic.runtime.recording import Recording
from visemic.stages import sphinx
from visemic.stages.sphinx import Phone


def with_guesses(corpus: Corpus) -> Corpus:
    """The corpus with a guessed pronunciation for each word that its lexicon lacks."""
    lexicon, words = corpus.lexicon, set[str]()
    for clip in corpus.clips:
        with suppress(InputError):
            words.update(labels.words if (labels := clip.labels()) else ())
    unknown = (word for word in sorted(words) if not lexicon.pronunciations(word) and lexicon.can_guess(word))
    lexicon = replace(
        lexicon, entries=lexicon.entries | {word: [guess_pronunciation(word)] for word in unknown}
    )
    return Corpus(corpus.root, tuple(replace(clip, lexicon=lexicon) for clip in corpus.clips), lexicon)


def lenient_phones(clip: Clip, cache: Cache) -> list[Phone]:
    """pocketsphinx's alignment of the transcript, however well it fits. Empty if there is none."""
    labels = clip.labels()
    words = labels.words if labels else ()
    pronunciations = tuple(tuple(clip.lexicon.pronunciations(word)) for word in words)
    if not words or not all(pronunciations):
        return []

    def align() -> str:
        if not sounding_seconds(Recording(clip.path)):
            return "[]"
        samples = sound_of(Recording(clip.path))
        if not (phones := sphinx.align_phones(samples, pronunciations)):
            return "[]"
        return json.dumps(without_holes(phones, len(samples) / sphinx.RATE_HZ))

    settings = "lenient", version("pocketsphinx"), pronunciations
    text = cache.remember("phones", stage_key(Recording(clip.path).key, "phones", settings), align)
    return [Phone(*row) for row in json.loads(text)]
