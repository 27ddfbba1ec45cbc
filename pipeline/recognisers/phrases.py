"""The model that `enrol` makes: a lip model with one person's phrases."""

from dataclasses import dataclass, fields
from typing import ClassVar

from visemic.recognisers.encoder import Encoder
from visemic.recognisers.lips import LipModel
from visemic.recognisers.phrasebook import Phrasebook


@dataclass(frozen=True)
class PhraseModel(LipModel):
    """Its visemes are those of the lip model, and its words are the phrases."""

    kind: ClassVar[str] = "phrases"
    front_ends: ClassVar[tuple[str, ...]] = (Encoder.name,)

    phrasebook: Phrasebook

    @staticmethod
    def of(lips: LipModel, phrasebook: Phrasebook) -> PhraseModel:
        """Put a phrasebook beside the lip model whose encoder read its takes."""
        parts = {field.name: getattr(lips, field.name) for field in fields(LipModel)}
        return PhraseModel(**parts, phrasebook=phrasebook)

    def check(self) -> None:
        """Raise ValueError unless the phrases fit the encoder too."""
        super().check()
        assert self.encoder
        self.phrasebook.check(len(self.encoder.head.weights))
