"""What to decode with: the model, the words that may be said, and the cache."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from visemic.bundled import BUNDLED, check_medium, medium_of
from visemic.data.corpus import nearest_lexicon
from visemic.data.errors import InputError, UsageError
from visemic.data.files.disk import File, file_errors
from visemic.data.labels import Labels, read_labels
from visemic.data.language.acceptor import MAX_ARCS
from visemic.data.language.grammar import Grammar, read_grammar
from visemic.data.language.lexicon import Lexicon, dictionary_key
from visemic.recognisers.store import as_model, model_key
from visemic.runtime.cache import Cache, digest
from visemic.stages.face_models import face_models_key
from visemic.stages.versions import VERSIONS

if TYPE_CHECKING:
    from visemic.decoding.decoder import Decoder
    from visemic.recognisers.model import Model

MAX_NBEST = 100
MAX_SCRIPT_WORDS = 100_000
"""About eleven hours of speech."""
_MAX_SCRIPT_BYTES = 2_000_000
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
        if self.face is not None and not (isinstance(self.face, Integral) and self.face >= 1):
            raise UsageError(f"face is {self.face!r}; faces count from 1, at the left")
        if not (isinstance(self.nbest, Integral) and 1 <= self.nbest <= MAX_NBEST):
            raise UsageError(f"nbest is {self.nbest!r}; wanted a whole number from 1 to {MAX_NBEST}")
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
    words, lexicon_path = lexicon_for(request, home, lexicon), Path(lexicon or home / "lexicon.dict")
    if transcript is not None:
        script = replace(_transcript(transcript, words), lexicon_path=lexicon_path)
        return replace(with_script(request, script, words), nbest=nbest)
    sentences = _grammar(grammar, words)
    source = grammar if isinstance(grammar, str | PathLike) else "the list of phrases"
    _check_words(dict.fromkeys(sentences.words), words, source, lexicon_path)
    return replace(request, grammar=sentences, lexicon=words, nbest=nbest)


def with_script(request: Request, script: Labels, lexicon: Lexicon) -> Request:
    """The request that aligns the words of `script`."""
    if len(script.words) > MAX_SCRIPT_WORDS:
        raise InputError(script.path, f"has more than the limit of {MAX_SCRIPT_WORDS:,} words; divide it")
    lines = dict.fromkeys(script.words) | dict(zip(script.words, script.lines, strict=False))
    _check_words(lines, lexicon, script.path, script.lexicon_path)
    return replace(request, grammar=Grammar.of_phrases([script.words]), forced=True, lexicon=lexicon, nbest=1)


def _check_words(lines: dict[str, int | None], lexicon: Lexicon, source: File, lexicon_path: Path) -> None:
    for word, line in lines.items():
        if not lexicon.pronunciations(word) and not lexicon.can_guess(word):
            raise InputError(source, f'"{word}" is not in the dictionary; add it to {lexicon_path}', line)


def _transcript(transcript: File, lexicon: Lexicon) -> Labels:
    if not isinstance(transcript, str | PathLike) or _is_text(transcript):
        raise UsageError("a transcript is the name of a file; put the words in one")
    path = Path(transcript)
    with file_errors(path):
        if path.stat().st_size > _MAX_SCRIPT_BYTES and path.suffix.lower() != ".textgrid":
            raise InputError(path, f"is longer than the limit of {_MAX_SCRIPT_BYTES:,} bytes; divide it")
    labels = read_labels(path, lexicon.inventory, lexicon.entries)
    if not labels or not labels.words:
        raise InputError(path, "holds no words")
    return labels


def _grammar(grammar: File | Sequence[str] | None, lexicon: Lexicon) -> Grammar:
    if isinstance(grammar, str | PathLike) and not _is_text(grammar):
        return read_grammar(grammar, lexicon)
    phrases = list(grammar) if isinstance(grammar, Iterable) and not isinstance(grammar, str) else [None]
    if not all(isinstance(phrase, str) for phrase in phrases):
        raise UsageError("a grammar is the name of a file, or in Python a list of phrases")
    sentences = Grammar.of_phrases(filter(None, map(lexicon.words_in, map(str, phrases))))
    if not sentences.arcs:
        raise UsageError("the list of phrases holds no words")
    if len(sentences.arcs) > MAX_ARCS:
        raise UsageError(f"the list of phrases expands past the limit of {MAX_ARCS:,} word arcs")
    return sentences


def _is_text(given: File) -> bool:
    """Whether words were given in place of a file's name."""
    return isinstance(given, str) and not os.path.lexists(given) and not Path(given).suffix[1:].isalnum()


def lexicon_for(request: Request, home: Path, lexicon: File | None) -> Lexicon:
    """`lexicon`, or the one nearest to `home`. A model of another language brings its own phonemes."""
    path = Path(lexicon) if lexicon else None
    if request.model and path:
        own = Lexicon(inventory=as_model(request.model).inventory)
        if not own.english:
            return Lexicon.read(path, own.inventory)
    return nearest_lexicon(home, path)
