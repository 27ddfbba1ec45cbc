"""A clip's timed words, phones and visemes: from its TextGrid, or from its sound.

A script is first located in the sound, which shows where the two part. pocketsphinx then times the phones
of each utterance of English, so that labels are not the guesses of a model that may be scored on them.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import groupby

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.corpus import Clip
from visemic.data.errors import InputError
from visemic.data.labels import RECOGNISED, Labels
from visemic.data.language.inventory import SILENCE, SILENCE_NAME, bundled_inventory
from visemic.data.language.lexicon import Lexicon
from visemic.data.language.pronounce import pronunciations_of
from visemic.data.language.script import Token
from visemic.data.segments import Phoneme, Span, Viseme, Word
from visemic.decoding.files import decode_recording
from visemic.decoding.request import Request
from visemic.labelling.cuts import LONGEST_UNCUT_SECONDS, utterances
from visemic.labelling.locating import Located, Said, by_pocketsphinx, by_speech_model
from visemic.runtime.cache import Cache, stage_key
from visemic.runtime.recording import Recording, recording_of
from visemic.stages import sphinx
from visemic.stages.media import open_media, seconds_of
from visemic.stages.sound import excerpts
from visemic.stages.sphinx import Phone

_HOPELESS_MISFIT = 1.5
_FAINTEST = 1e-4
"""A sound track that never passes this level is a muted one."""
_OVERHANG_SECONDS = 1.0


def align_clip(clip: Clip, cache: Cache, *, afresh: bool = False) -> Labels | None:
    """Time the clip's labels. None if it has none. With a transcript and no sound, they get no visemes."""
    labels = clip.labels(afresh=afresh)

    def locate(_duration: float) -> Located:
        assert labels
        return by_speech_model(recording_of(clip), labels.tokens, clip.lexicon, cache)

    return labels and _timed(clip, labels, cache, locate, Request(medium="audio").key)


def reference_labels(clip: Clip, cache: Cache) -> Labels | None:
    """As `align_clip`, but no model of ours has a say. Words that pocketsphinx cannot say get no times."""
    labels = clip.labels()

    def locate(duration: float) -> Located:
        assert labels
        if duration > LONGEST_UNCUT_SECONDS:
            return by_pocketsphinx(sound_of(recording_of(clip)), labels.tokens, clip.lexicon)
        said = [Said(place, 0, duration) for place, token in enumerate(labels.tokens) if not token.optional]
        return Located(said, [], [])

    if labels and not labels.visemes and not _in_arpabet(labels.tokens, clip.lexicon):
        labels.check_words(clip.lexicon)
        return labels
    return labels and _timed(clip, labels, cache, locate, "reference")


def label_clip(clip: Clip, cache: Cache) -> Labels:
    """Time the clip's labels, or listen to it if it has none."""
    return align_clip(clip, cache) or listen(clip, cache)


def listen(clip: Clip, cache: Cache, whisper: str | None = None) -> Labels:
    """Labels with no transcript: what the bundled speech model hears, or Whisper's words aligned."""
    if not sounding_seconds(recording_of(clip)):
        raise InputError(clip.path, "has neither labels nor sound to learn from")
    track = decode_recording(
        Request(medium="audio", whisper=whisper, free=not (whisper or clip.lexicon.english), cache=cache),
        recording_of(clip),
    )
    return Labels(clip.path, (), track.visemes, track.words, track.phones, origin=RECOGNISED)


def pronounced(labels: Labels, lexicon: Lexicon) -> Labels:
    """The words' first pronunciations, as visemes without times."""
    ids = [
        id for word in labels.words for id in lexicon.inventory.ids_of(pronunciations_of(word, lexicon)[0])
    ]
    return replace(labels, visemes=tuple(Viseme(0, 0, id, lexicon.inventory.names[id]) for id in ids))


def sound_of(recording: Recording) -> Floats:
    """All of a recording's sound, at pocketsphinx's rate."""
    return np.concatenate(list(recording.samples(sphinx.RATE_HZ)))


def sounding_seconds(recording: Recording) -> float:
    """How long a recording's sound lasts. It is 0 if there is none, or if it is muted."""
    with open_media(recording.path) as container:
        if not container.streams.audio:
            return 0.0
    lengths, peaks = zip(
        *((len(block), np.abs(block).max()) for block in recording.samples(sphinx.RATE_HZ)), strict=True
    )
    return sum(lengths) / sphinx.RATE_HZ if max(peaks) > _FAINTEST else 0.0


def _timed(
    clip: Clip, labels: Labels, cache: Cache, locate: Callable[[float], Located], locator: str
) -> Labels:
    if not clip.cut:
        _check_length(clip, labels)
    if labels.visemes:
        return labels
    labels.check_words(clip.lexicon)
    tokens, lexicon = labels.tokens, clip.lexicon

    def align() -> str:
        if not (duration := sounding_seconds(recording_of(clip))):
            return "null"
        located = _refined(locate(duration), recording_of(clip), duration, tokens, lexicon)
        if not any(said.phones for said in located.said):
            raise InputError(clip.path, f"its transcript ({labels.path.name}) does not match its sound")
        rows = [
            (p.start, p.end, p.phoneme, k, 0.0) for k, said in enumerate(located.said) for p in said.phones
        ]
        places = [said.place for said in located.said]
        return json.dumps([rows, places, located.doubts, located.warnings, duration])

    ways = tuple(tuple(token.pronunciations(lexicon)) for token in tokens)
    settings = version("pocketsphinx"), locator, tokens, ways, lexicon.inventory
    found = json.loads(cache.remember("phones", stage_key(recording_of(clip).key, "phones", settings), align))
    if not found:
        return labels
    rows, places, doubts, warnings, duration = found
    phones = without_holes([Phone(*row) for row in rows], duration)
    timed = timed_labels(
        replace(labels, words=tuple(tokens[place].written for place in places)), phones, lexicon
    )
    words = tuple(word for place in places for word in tokens[place].readings[0])
    said = tuple(tokens[place] for place in places)
    return replace(
        timed,
        words=words,
        script=said,
        doubts=tuple(map(tuple, doubts)),
        warnings=tuple(warnings),
        origin=labels.fingerprint,
    )


def _check_length(clip: Clip, labels: Labels) -> None:
    if ends := [viseme.end for viseme in labels.visemes] + [word.end for word in labels.timed_words]:
        with open_media(clip.path) as container:
            seconds = seconds_of(container)
        if max(ends) > 1.1 * seconds + _OVERHANG_SECONDS:
            cause = f"its labels ({labels.path.name}) last {max(ends):.1f} s, but it lasts {seconds:.1f} s"
            raise InputError(clip.path, cause)


def _in_arpabet(tokens: Sequence[Token], lexicon: Lexicon) -> bool:
    used = {phoneme for token in tokens for way in token.pronunciations(lexicon) for phoneme in way}
    return lexicon.english and used <= bundled_inventory().phonemes.keys()


def _refined(
    located: Located, recording: Recording, duration: float, tokens: Sequence[Token], lexicon: Lexicon
) -> Located:
    """Have pocketsphinx time each utterance. One that it finds hopeless is doubted."""
    said, doubts, warnings = list(located.said), list(located.doubts), list(located.warnings)
    spans = [(word.start, word.end) for word in said]
    parts = list(utterances(spans, located.doubts, duration)) if said else []
    pieces = excerpts(recording.samples(sphinx.RATE_HZ), (part[:2] for part in parts), sphinx.RATE_HZ)
    for (start, end, words), piece in zip(parts, pieces, strict=True):
        own = [tokens[word.place] for word in said[words]]
        if not _in_arpabet(own, lexicon):
            continue
        phones = sphinx.align_phones(piece, [token.pronunciations(lexicon) for token in own])
        if not phones or sphinx.misfit(phones) > _HOPELESS_MISFIT:
            doubts.append((start, end))
            warnings.append(f"the script matches the sound poorly from {start:.1f} to {end:.1f} s")
            continue
        for number, group in groupby(
            (phone for phone in phones if phone.word >= 0), lambda phone: phone.word
        ):
            timed = tuple(Phoneme(start + phone.start, start + phone.end, phone.phoneme) for phone in group)
            said[words.start + number] = said[words.start + number]._replace(phones=timed)
    return Located(said, _merged(doubts), warnings)


def _merged(spans: Sequence[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(span for span in spans if span[1] > span[0]):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(merged.pop()[1], end)
        merged.append((round(start, 4), round(end, 4)))
    return merged


def without_holes(phones: Sequence[Phone], duration: float) -> list[Phone]:
    """The spoken phones, with one silence in each pause."""
    filled, reached = [], 0.0
    for phone in (phone for phone in phones if phone.word >= 0):
        start, end = round(phone.start, 4), round(phone.end, 4)
        if start > reached:
            filled.append(Phone(reached, start, SILENCE_NAME, -1, 0.0))
        filled.append(phone._replace(start=max(start, reached), end=end))
        reached = end
    if round(duration, 4) > reached:
        filled.append(Phone(reached, round(duration, 4), SILENCE_NAME, -1, 0.0))
    return filled


def timed_labels(labels: Labels, phones: Sequence[Phone], lexicon: Lexicon) -> Labels:
    """The labels with the visemes and the word times of phones that leave no holes."""
    visemes, words = [], dict[int, Word]()
    for start, end, phoneme, place, _ in phones:
        id = lexicon.inventory.id_of(phoneme) if place >= 0 else SILENCE
        visemes.append(Viseme(start, end, id, lexicon.inventory.names[id]))
        if place >= 0:
            words[place] = Word(words[place].start if place in words else start, end, labels.words[place])
    spoken = tuple(Phoneme(*phone[:3]) for phone in phones if phone.word >= 0)
    return replace(labels, visemes=tuple(visemes), timed_words=tuple(words.values()), phones=spoken)
