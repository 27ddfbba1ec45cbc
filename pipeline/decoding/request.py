"""What to decode with: the model, the words that may be said, and the cache."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from visemic.bundled import BUNDLED, check_medium, medium_of
from visemic.data.corpus import nearest_lexicon
from visemic.data.errors import InputError, UsageError
from visemic.data.files.disk import File
from visemic.data.labels import read_labels
from visemic.data.language.grammar import Grammar, read_grammar
from visemic.data.language.lexicon import Lexicon, dictionary_key
from visemic.recognisers.store import as_model, model_key
from visemic.runtime.cache import Cache, digest
from visemic.stages.face_models import face_models_key
from visemic.stages.versions import VERSIONS

if TYPE_CHECKING:
    from visemic.decoding.decoder import Decoder
    from visemic.recognisers.model import Model

_MOST_DECODERS = 4
_decoders: dict[tuple[str, str | None], Decoder] = {}


@dataclass(frozen=True)
class Request:
    """How to decode. It travels to the workers, each of which builds its decoder once."""

    model: Path | Model | None = None
    """None takes the bundled model for each input's medium."""
    medium: str | None = None
    grammar: Grammar | None = None
    forced: bool = False
    """The grammar is a transcript."""
    lexicon: Lexicon | None = None
    nbest: int = 1
    face: int | None = None
    cache: Cache = field(default_factory=Cache)

    def __post_init__(self) -> None:
        check_medium(self.medium)
        if self.face is not None and self.face < 1:
            raise UsageError(f"face is {self.face}; faces count from 1, at the left")
        if self.nbest > 1 and not self.grammar:
            raise UsageError("--nbest lists other sentences, so it needs --grammar")

    @property
    def models(self) -> list[Path | Model]:
        """The models that may read an input."""
        if self.model:
            return [self.model]
        return [path for medium, path in BUNDLED.items() if self.medium in (None, medium)]

    @cached_property
    def key(self) -> str:
        """A hash of all that has a say in a track, but for the recording."""
        models = (*map(model_key, self.models), *face_models_key())
        words = self.grammar and (self.grammar.arcs, tuple(sorted(self.grammar.finals)), dictionary_key())
        return digest(VERSIONS, models, self.medium, words, self.forced, self.lexicon, self.nbest, self.face)

    def decoder(self, path: Path) -> Decoder:
        """The decoder for the recording at `path`."""
        from visemic.decoding.decoder import Decoder

        medium = self.medium or (None if self.model else medium_of(path))
        if (self.key, medium) not in _decoders:
            model = as_model(self.model or BUNDLED[str(medium)])
            if medium not in (None, model.medium):
                raise UsageError(f"the model reads {model.medium}, not {medium}")
            if len(_decoders) >= _MOST_DECODERS:
                _decoders.clear()
            decoder = Decoder(model, self.grammar, self.lexicon, forced=self.forced, nbest=self.nbest)
            _decoders[self.key, medium] = decoder
        return _decoders[self.key, medium]


def make_request(
    near: Path,
    *,
    model: File | Model | None = None,
    medium: str | None = None,
    grammar: File | Sequence[str] | None = None,
    transcript: File | None = None,
    lexicon: File | None = None,
    nbest: int = 1,
    face: int | None = None,
    cache: bool = True,
) -> Request:
    """Read a user's word files. Without `lexicon`, the one nearest to the file or folder `near` applies."""
    chosen = Path(model) if isinstance(model, str | PathLike) else model
    request = Request(chosen, medium, face=face, cache=Cache.open(cache))
    if lexicon and not Path(lexicon).exists():
        raise InputError(lexicon, "no such lexicon file")
    if grammar is None and transcript is None:
        return replace(request, nbest=nbest)
    if grammar is not None and transcript is not None:
        raise UsageError("give a grammar or a transcript, not both")
    home = near if near.is_dir() else near.parent
    words = _lexicon(home, Path(lexicon) if lexicon else None, chosen)
    sentences, lines = _transcript(Path(transcript), words) if transcript else (_grammar(grammar, words), {})
    for word in sentences.words:
        if not words.pronunciations(word) and not words.can_guess(word):
            source = transcript or (grammar if isinstance(grammar, str | PathLike) else "the list of phrases")
            cause = f'"{word}" is not in the dictionary; add it to {lexicon or home / "lexicon.dict"}'
            raise InputError(source, cause, lines.get(word))
    return replace(request, grammar=sentences, forced=transcript is not None, lexicon=words, nbest=nbest)


def _transcript(path: Path, lexicon: Lexicon) -> tuple[Grammar, dict[str, int | None]]:
    """Its one sentence, and the line that each word stands on."""
    labels = read_labels(path, lexicon.inventory, lexicon.entries)
    if not labels or not labels.words:
        raise InputError(path, "holds no words")
    return Grammar.of_phrases([labels.words]), dict(zip(labels.words, labels.lines, strict=False))


def _grammar(grammar: File | Sequence[str] | None, lexicon: Lexicon) -> Grammar:
    if isinstance(grammar, str | PathLike):
        return read_grammar(grammar, lexicon)
    sentences = Grammar.of_phrases(filter(None, map(lexicon.words_in, grammar or ())))
    if not sentences.arcs:
        raise UsageError("the list of phrases holds no words")
    return sentences


def _lexicon(home: Path, path: Path | None, model: Path | Model | None) -> Lexicon:
    """A model of another language brings its own phonemes."""
    if model and path:
        own = Lexicon(inventory=as_model(model).inventory)
        if not own.english:
            return Lexicon.read(path, own.inventory)
    return nearest_lexicon(home, path)
