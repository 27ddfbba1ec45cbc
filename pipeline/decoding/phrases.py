"""Reading one phrase after another, from a whole recording or live."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest

from visemic.data.errors import InputError
from visemic.data.frames import Frames, spooled
from visemic.data.segments import Reading, Word
from visemic.data.track import Track
from visemic.decoding.decoder import Decoder
from visemic.recognisers.front_end import mouths_of
from visemic.recognisers.lips import LipModel
from visemic.recognisers.model import Model
from visemic.recognisers.phrasebook import THRESHOLD, Phrasebook
from visemic.recognisers.phrases import PhraseModel
from visemic.recognisers.utterances import Utterance, encoder_of, find_utterances
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.stages.quality import watch_quality

READINGS = 3
"""How many readings a phrase has, unless more or fewer are asked for."""
_BLOCK_PICTURES = 100
_ABSENCE_SECONDS = 3.0

log = logging.getLogger("visemic")


@dataclass(frozen=True, slots=True)
class Phrase:
    """What was mouthed between two pauses."""

    start: float
    end: float
    text: str | None
    """None if it is rejected."""
    probability: float
    """That the first of `nbest` is right."""
    rejected: bool
    nbest: tuple[Reading, ...]


def read_phrase(
    phrasebook: Phrasebook, utterance: Utterance, threshold: float = THRESHOLD, nbest: int = READINGS
) -> Phrase:
    """Choose among the enrolled phrases."""
    readings = tuple(phrasebook.rank(utterance)[:nbest])
    best = readings[0]
    rejected = best.probability < threshold
    text = None if rejected else best.text
    return Phrase(utterance.start, utterance.end, text, best.probability, rejected, readings)


class PhraseDecoder(Decoder):
    """Its tracks have the free visemes, and a word for each enrolled phrase that is accepted."""

    model: PhraseModel

    def __init__(self, model: Model, threshold: float | None = None, nbest: int = 1) -> None:
        assert isinstance(model, PhraseModel)
        super().__init__(model)
        self._threshold = THRESHOLD if threshold is None else threshold
        self._nbest = nbest if nbest > 1 else READINGS

    def track(self, recording: Recording, cache: Cache) -> Track:
        """Decode a whole recording."""
        mouths = _mouths(self.model, recording, cache)
        watched = watch_quality(mouths, lambda flaws: recording.warnings.append(f"hard to read: {flaws}"))
        # The mouths are read twice, and a pipe shows them only once.
        with spooled(watched) as held:
            blocks = [
                held.cut(first, first + _BLOCK_PICTURES) for first in range(0, held.size, _BLOCK_PICTURES)
            ]
            track = self.read(self.model.read_mouths(blocks), recording)
            phrases = list(self.phrases_in(blocks))

        accepted = [phrase for phrase in phrases if not phrase.rejected]
        words = [
            Word(phrase.start, min(phrase.end, track.duration), phrase.nbest[0].text, phrase.probability)
            for phrase in accepted
        ]
        warnings = [_why_rejected(phrase) for phrase in phrases if phrase.rejected]
        return replace(
            track,
            words=tuple(words),
            nbest=self._joint_readings(accepted) if accepted else self._rejected_readings(phrases),
            rejected=not accepted,
            warnings=(*recording.warnings, *(warnings if phrases else ["no speech was seen"])),
        )

    def phrases_in(self, mouths: Iterable[Frames]) -> Iterator[Phrase]:
        """Each phrase in some MOUTH records, at the pause after it."""
        phrasebook = self.model.phrasebook
        for utterance in find_utterances(encoder_of(self.model), mouths, phrasebook.pause_seconds):
            yield read_phrase(phrasebook, utterance, self._threshold, self._nbest)

    def _joint_readings(self, phrases: Sequence[Phrase]) -> tuple[Reading, ...]:
        """The likeliest ways to read all of these phrases, one after another."""
        readings = list(phrases[0].nbest)
        for phrase in phrases[1:]:
            longer = (
                Reading(f"{before.text} {last.text}", round(before.probability * last.probability, 4))
                for before in readings
                for last in phrase.nbest
            )
            readings = nlargest(self._nbest, longer, key=lambda reading: reading.probability)
        return tuple(readings)

    def _rejected_readings(self, phrases: Sequence[Phrase]) -> tuple[Reading, ...]:
        """Those of the phrase that came closest. Where the mouth did not speak, none has any chance."""
        if phrases:
            return max(phrases, key=lambda phrase: phrase.probability).nbest
        return tuple(Reading(entry.text, 0.0) for entry in self.model.phrasebook.entries[: self._nbest])


def follow_phrases(decoder: Decoder, recording: Recording) -> Iterator[Phrase]:
    """Each enrolled phrase, or each sentence of the decoder's grammar, at the pause after it."""
    encoder, model = encoder_of(decoder.model), decoder.model
    assert isinstance(model, LipModel)
    mouths = _watch_for_absence(_mouths(model, recording, Cache()), recording)
    if isinstance(decoder, PhraseDecoder):
        yield from decoder.phrases_in(mouths)
        return
    for utterance in find_utterances(encoder, mouths):
        try:
            track = decoder.read(model.read_mouths([utterance.mouths]), recording)
        except InputError:  # none of it could be read, which need not end the stream
            continue
        text = None if track.rejected else " ".join(word.word for word in track.words)
        probability = track.nbest[0].probability if track.nbest else 0.0
        yield Phrase(utterance.start, utterance.end, text, probability, track.rejected, track.nbest)


def _watch_for_absence(mouths: Iterable[Frames], recording: Recording) -> Iterator[Frames]:
    """Live phrases have no gaps to show, so a camera that sees nobody would otherwise seem merely quiet."""
    last_seen, warned = 0.0, False
    for block in mouths:
        if block.found.any():
            last_seen, warned = block.ends[-1], False
        elif not warned and block.ends[-1] - last_seen >= _ABSENCE_SECONDS:
            log.warning("%s: no face in view since %.0f s", recording.path, last_seen)
            warned = True
        yield block


def _mouths(model: LipModel, recording: Recording, cache: Cache) -> Iterable[Frames]:
    return mouths_of(recording, cache, model.key_frame_seconds, encoder_of(model).detector)


def _why_rejected(phrase: Phrase) -> str:
    nearest = f'"{phrase.nbest[0].text}" ({phrase.probability:.0%})'
    return f"no phrase is sure at {phrase.start:.1f} s; the nearest is {nearest}"
