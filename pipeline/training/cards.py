"""Writing down what a model was trained on."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from visemic.recognisers.model import Card


class TrainingClip(NamedTuple):
    """What a card keeps of one clip."""

    talker: str
    content_hash: str


def card_of(recipe: str, description: str, clips: Collection[TrainingClip], seconds: float) -> Card:
    """The card of a model that was trained on these clips alone."""
    talkers = {clip.talker for clip in clips}
    hashes = {clip.content_hash for clip in clips}
    return Card(recipe, description, len(talkers), round(seconds, 1), tuple(sorted(hashes)))


def adapted_card(before: Card, adaptation: Card) -> Card:
    """The card of a model that went on to train on more clips."""
    return replace(
        before,
        description=f"{before.description} Then adapted to {len(adaptation.clip_hashes)} clips.",
        talkers=before.talkers + adaptation.talkers,
        seconds=before.seconds + adaptation.seconds,
        clip_hashes=tuple(sorted({*before.clip_hashes, *adaptation.clip_hashes})),
    )
