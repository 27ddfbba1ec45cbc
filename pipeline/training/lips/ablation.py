"""What each stage after the encoder costs or gains, against scoring the encoder's outputs directly."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from visemic.data.arrays import Floats, Ints
from visemic.data.frames import Frames, join
from visemic.data.language.inventory import MPEG4
from visemic.models.boosting import Segments
from visemic.models.tying import STATES, untied
from visemic.recognisers.lips import LipModel
from visemic.recognisers.model import Model
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.training.lips.corpus import Cut
from visemic.training.lips.priors import Priors
from visemic.training.lips.recipes import SearchWeights
from visemic.training.lips.tuning import quantised, with_best_penalty
from visemic.training.tuning import Example, free_errors

Reader = tuple[Model, list[Example]]


@dataclass(frozen=True)
class _Unquantised(Model):
    """A lip model's transitions and durations, over states that a network has scored already."""

    frame_rate_hz: ClassVar[int] = LipModel.frame_rate_hz

    def observe(self, recording: Recording, cache: Cache) -> Iterable[Frames]:
        raise TypeError("it takes scores, not recordings")

    def score(self, values: Floats) -> Floats:
        return values[..., None].astype(np.float32)


def stage_accuracies(
    model: LipModel, trained_on: Sequence[Cut], examples: Sequence[Example], weights: SearchWeights
) -> dict[str, float]:
    """Free viseme accuracy with each stage added in turn. Each row has its own best insertion penalty."""
    rows = np.concatenate([cut.segments for cut in trained_on])
    ends = np.cumsum(
        np.ceil((rows["end"] - rows["start"]) * model.frame_rate_hz).clip(1, model.frame_rate_hz), dtype=int
    )
    segments = Segments(np.append(0, ends[:-1]), ends, rows["context"])
    return {
        name: free_errors(with_best_penalty(reader, scored), scored).accuracy
        for name, (reader, scored) in _readers(model, segments, examples, weights)
    }


def _readers(
    model: LipModel, segments: Segments, examples: Sequence[Example], weights: SearchWeights
) -> Iterator[tuple[str, Reader]]:
    def direct(posteriors: Iterable[Floats], tying: Ints) -> Reader:
        priors, scored = Priors.of(segments, tying), []
        for example, values in zip(examples, posteriors, strict=True):
            values[:, :STATES] = values[:, :1] * priors.in_viseme[:STATES]  # silence is learned as one class
            ratios = (values + 1e-12) / (priors.of_viseme * priors.in_viseme)
            scores = priors.backed_off(ratios, weights) + priors.state_scores(weights)
            scored.append(example._replace(frames=example.frames.holding(scores)))
        shared: dict[str, Any] = {field.name: getattr(model, field.name) for field in fields(Model)}
        return replace(_Unquantised(**shared), hmms=replace(model.hmms, tying=tying)), scored

    encoder, projection = model.encoder, model.projection
    if not (encoder and projection):
        return
    if model.inventory.names == MPEG4:
        posteriors = (softmax(encoder.state_logits(example.frames.values), axis=1) for example in examples)
        yield "the encoder's outputs, scored directly", direct(posteriors, untied(len(MPEG4)))
    reduced = (example.frames.holding(example.frames.values @ model.pca) for example in examples)
    posteriors = (join(projection.project([frames])).values ** (1 / projection.power) for frames in reduced)
    yield "+ PCA, and the projection onto tied states", direct(posteriors, model.hmms.tying)
    symbols, first_only = quantised(model, examples), np.zeros_like(model.members.shares)
    first_only[:, 0] = 1
    yield (
        "+ the quantiser, with single HMMs",
        (replace(model, members=replace(model.members, shares=first_only)), symbols),
    )
    yield "+ boosting", (model, symbols)
