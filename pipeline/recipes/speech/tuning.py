"""From trained networks to a model: its settings and its confidence, on talkers that it never heard."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.frames import Frames, join
from visemic.data.language.inventory import bundled_inventory
from visemic.data.scoring import count_errors, pair_up, pooled, spoken
from visemic.data.segments import Viseme
from visemic.data.track import Track
from visemic.decoding.decoder import Decoder
from visemic.decoding.vocabulary import Vocabulary
from visemic.models.delay_network import DelayNetwork
from visemic.models.embedded import plain_hmms
from visemic.models.search import Pruning
from visemic.models.sound_network import SoundNetwork
from visemic.models.tying import STATES
from visemic.recipes.speech.measures import Heard
from visemic.recognisers.confidence import Calibration, judge
from visemic.recognisers.model import Card, OpenSettings
from visemic.recognisers.phonemes import PhonemeModel
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.training.tuning import Example, calibrated, climb, judged

_BEAM = 12.0
_PRIOR_POWER = 0.2
_REJECTION_PER_SECOND = 75.0
"""Among development words, 97% of true ones lay under 57, and 95% of foreign ones over 79."""


def untuned(card: Card, network: SoundNetwork, head: DelayNetwork, priors: Floats) -> PhonemeModel:
    """`priors` is each state's share of the training frames."""
    inventory, priors = bundled_inventory(), priors.astype(np.float32)
    priors[:STATES] = priors[
        STATES:
    ].max()  # the share of silence is the corpus's, and says nothing of speech
    return PhonemeModel(
        front_end=PhonemeModel.front_ends[-1],
        card=card,
        inventory=inventory,
        hmms=plain_hmms(len(inventory), 0.0),
        pruning=Pruning(_BEAM, 2000),
        most_word_hypotheses=4000,
        calibration=Calibration(clarity_power=0.0),
        rejection_per_second=_REJECTION_PER_SECOND,
        network=network,
        head=head,
        log_priors=np.log(priors),
        prior_power=_PRIOR_POWER,
        settings=OpenSettings(weight=3.5, symbol_penalty=-3.0, most_misfit=0.25),
    )


def tuned(model: PhonemeModel, heard: Sequence[Heard]) -> PhonemeModel:
    """Set the penalty, the language model's weight, and the three calibrations."""
    examples = [
        Example(_observed(model, clip.samples), [v.id for v in clip.reference.visemes]) for clip in heard
    ]

    def penalised(penalty: float) -> PhonemeModel:
        return replace(model, hmms=plain_hmms(len(model.inventory), penalty))

    def weighted(weight: float) -> PhonemeModel:
        return replace(model, settings=replace(model.settings, weight=weight))

    model = _least_wrong(penalised, Decoder, examples, start=1.0)
    model = _least_wrong(weighted, _open_decoder, examples, start=model.settings.weight)
    return calibrated(_with_word_confidence(model, examples, heard), judged(model, examples))


def _observed(model: PhonemeModel, samples: Floats) -> Frames:
    return join(model.observe(Recording(Path(), [samples], model.rate_hz), Cache()))


def _open_decoder(model: PhonemeModel) -> Decoder:
    return Decoder(model, Vocabulary(model))


def _tracks(decoder: Decoder, examples: Sequence[Example]) -> list[Track]:
    return [decoder.read([example.frames], Recording(Path())) for example in examples]


def _least_wrong(
    vary: Callable[[float], PhonemeModel],
    decoder_of: Callable[[PhonemeModel], Decoder],
    examples: Sequence[Example],
    start: float,
) -> PhonemeModel:
    def edits(setting: float) -> int:
        pairs = zip(examples, _tracks(decoder_of(vary(setting)), examples), strict=True)
        return pooled(
            count_errors(spoken(e.visemes), spoken(v.id for v in track)) for e, track in pairs
        ).edits

    return vary(climb(edits, start, 0.5, lowest=start / 2))


def _with_word_confidence(
    model: PhonemeModel, examples: Sequence[Example], heard: Sequence[Heard]
) -> PhonemeModel:
    """A word's confidence builds on that of its visemes, so those are calibrated first."""
    tracks = _tracks(_open_decoder(model), examples)
    verdicts = [
        pair for e, track in zip(examples, tracks, strict=True) for pair in judge(track.visemes, e.visemes)
    ]
    model = replace(model, settings=replace(model.settings, visemes=calibrated(model, verdicts).calibration))
    words = []
    for clip, track in zip(heard, _tracks(_open_decoder(model), examples), strict=True):
        said, read = clip.reference.words, track.words
        for i, j in pair_up(said, [word.word for word in read]):
            if j is not None:
                right = i is not None and said[i] == read[j].word
                words.append((Viseme(read[j].start, read[j].end, 0, "", read[j].confidence), right))
    return replace(model, settings=replace(model.settings, words=calibrated(model, words).calibration))
