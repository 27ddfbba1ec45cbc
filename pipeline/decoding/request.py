"""What to decode with: the model, the words that may be said, and the cache."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from visemic.bundled import BUNDLED, check_medium, medium_of, whisper_named
from visemic.data.corpus import nearest_lexicon
from visemic.data.errors import InputError, UsageError
from visemic.data.files.disk import File, content_hash, file_errors, identity_of
from visemic.data.label_files import read_labels
from visemic.data.labels import Labels
from visemic.data.language.acceptor import MAX_ARCS
from visemic.data.language.grammar import Grammar, read_grammar
from visemic.data.language.lexicon import Lexicon, dictionary_key
from visemic.data.language.script import Token
from visemic.recognisers.store import as_model, model_key
from visemic.runtime.cache import Cache, digest
from visemic.stages.face_models import face_models_key
from visemic.stages.versions import VERSIONS

if TYPE_CHECKING:
    from visemic.decoding.decoder import Decoder
    from visemic.decoding.worded import WordSearcher
    from visemic.recognisers.model import Model

MAX_NBEST = 100
MAX_SCRIPT_WORDS = 100_000
"""About eleven hours of speech."""
_MAX_SCRIPT_BYTES = 2_000_000
_NO_OTHER_WORDS: dict[str, Any] = {"grammar": None, "whisper": None, "language_model": None, "free": False}
"""A file's own script takes the place of what the other files of a run are decoded with."""
_MOST_DECODERS = 4
_decoders: dict[tuple[str, str | None], Decoder] = {}


@dataclass(frozen=True)
class Request:
    """How to decode. It travels to the workers, each of which builds its decoder once."""

    model: Path | Model | None = None
    """None takes the bundled model for each input's medium."""
    medium: str | None = None
    grammar: Grammar | None = None
    script: tuple[Token, ...] = ()
    whisper: str | None = None
    """The name or the folder of a Whisper model, which then writes the script."""
    language_model: Path | None = None
    free: bool = False
    """Search no words. Otherwise a model of English phonemes searches English."""
    lexicon: Lexicon | None = None
    nbest: int = 1
    threshold: float | None = None
    """The least probability at which a sentence or an enrolled phrase is accepted."""
    face: int | None = None
    cache: Cache = field(default_factory=Cache)
    stream: int | None = None
    """Goes to each recording, and so into its key."""

    def __post_init__(self) -> None:
        check_medium(self.medium)
        if self.face is not None and not (isinstance(self.face, Integral) and self.face >= 1):
            raise UsageError(f"face is {self.face!r}; faces count from 1, at the left")
        if self.stream is not None and not (isinstance(self.stream, Integral) and self.stream >= 1):
            raise UsageError(f"stream is {self.stream!r}; pictures and sound tracks each count from 1")
        if not (isinstance(self.nbest, Integral) and 1 <= self.nbest <= MAX_NBEST):
            raise UsageError(f"nbest is {self.nbest!r}; wanted a whole number from 1 to {MAX_NBEST}")
        if self.nbest > 1 and not (self.grammar or self.script or self.enrolled):
            raise UsageError("--nbest lists other sentences, so it needs --grammar")
        if self.threshold is not None and not (isinstance(self.threshold, Real) and 0 <= self.threshold <= 1):
            raise UsageError(f"threshold is {self.threshold!r}; wanted a probability from 0 to 1")
        if self.threshold is not None and not (self.grammar or self.enrolled):
            raise UsageError("--threshold needs --grammar, or a model from enrol")
        words = {"grammar": self.grammar, "transcript": self.script, "transcribe": self.whisper}
        words |= {"language-model": self.language_model, "free": self.free}
        if len(given := [name for name, value in words.items() if value]) > 1:
            raise UsageError(f"give --{given[0]} or --{given[1]}, not both")
        if self.whisper and self.medium == "video":
            raise UsageError("--transcribe listens, so it cannot go with --from video")

    @property
    def enrolled(self) -> bool:
        """Whether the model is from `enrol`, and nothing takes the place of its phrases."""
        if self.grammar or self.script or self.language_model or self.free or self.medium == "both":
            return False
        return self.model is not None and as_model(self.model).kind == "phrases"

    @property
    def models(self) -> list[Path | Model]:
        """The models that may read an input."""
        if self.medium == "both":
            return [*filter(None, [self.model]), *BUNDLED.values()]
        if self.model:
            return [self.model]
        return [path for medium, path in BUNDLED.items() if self.medium in (None, medium)]

    @cached_property
    def key(self) -> str:
        """A hash of all that has a say in a track, but for the recording."""
        models = (*map(model_key, self.models), *face_models_key())
        grammar = self.grammar and (self.grammar.arcs, tuple(sorted(self.grammar.finals)))
        language = self.language_model and content_hash(self.language_model)
        words = (
            grammar,
            self.script,
            _whisper_key(self.whisper),
            language,
            self.free,
            self.lexicon,
            dictionary_key(),
        )
        return digest(VERSIONS, models, self.medium, words, self.nbest, self.threshold, self.face)

    def decoder(self, path: Path) -> Decoder:
        """The decoder for the recording at `path`."""
        medium = self.medium or (None if self.model else medium_of(path))
        if medium == "both":
            from visemic.stages.media import is_pipe

            if is_pipe(path):
                raise UsageError("--from both reads its input twice, so it needs a file")
            medium = medium_of(path, both=True)
        if (self.key, medium) not in _decoders:
            if len(_decoders) >= _MOST_DECODERS:
                _decoders.pop(next(iter(_decoders)))
            _decoders[self.key, medium] = self._assemble(medium)
        return _decoders[self.key, medium]

    def _assemble(self, medium: str | None) -> Decoder:
        """Each kind of decoder is imported when it is needed, since a cached track needs none."""
        from visemic.decoding.decoder import Decoder

        model = self._model_for("audio" if medium == "both" else medium)
        if self.enrolled:
            from visemic.decoding.phrases import PhraseDecoder

            return PhraseDecoder(model, self.threshold, self.nbest)
        make: Callable[[WordSearcher | None], Decoder] = partial(Decoder, model)
        if medium == "both":
            from visemic.decoding.both import BothDecoder

            make = partial(BothDecoder, model, self._model_for("video"))
        if self.whisper and model.medium == "audio":
            from visemic.decoding.transcriber import Transcriber

            return Transcriber(model, self.whisper, self.lexicon, make)
        return make(self._words(model))

    def _model_for(self, medium: str | None) -> Model:
        """With both media, the user's model takes the place of the bundled one of its kind."""
        model = as_model(self.model or BUNDLED[str(medium)])
        if medium in (None, model.medium):
            return model
        if self.medium != "both":
            raise UsageError(f"the model reads {model.medium}, not {medium}")
        other = as_model(BUNDLED[str(medium)])
        if other.inventory.names != model.inventory.names:
            raise UsageError(
                "--from both pairs the model with a bundled one, so it needs MPEG-4's 15 visemes"
            )
        return other

    def _words(self, model: Model) -> WordSearcher | None:
        if self.grammar:
            from visemic.decoding.sentences import Sentences
            from visemic.decoding.worded import Pronouncer

            pronounce = Pronouncer(model, self.lexicon)
            return Sentences(model, self.grammar, pronounce, nbest=self.nbest, threshold=self.threshold)
        if self.script:
            from visemic.decoding.script import Script

            return Script(model, self.script, self.lexicon)
        if self.language_model or (model.knows_english and not self.free):
            from visemic.decoding.vocabulary import Vocabulary

            return Vocabulary(model, self.lexicon, self.language_model)
        return None


def _whisper_key(whisper: str | None) -> tuple[object, ...]:
    files = sorted(Path(whisper).glob("*.safetensors")) if whisper else []
    return whisper, *(identity_of(file)[1:] for file in files)


def make_request(
    near: Path,
    *,
    model: File | Model | None = None,
    medium: str | None = None,
    grammar: File | Sequence[str] | None = None,
    transcript: File | None = None,
    transcribe: bool | File = False,
    language_model: File | None = None,
    free: bool = False,
    lexicon: File | None = None,
    nbest: int = 1,
    threshold: float | None = None,
    face: int | None = None,
    stream: int | None = None,
    cache: bool = True,
) -> Request:
    """Read a user's word files. Without `lexicon`, the one nearest to the file or folder `near` applies."""
    chosen = Path(model) if isinstance(model, str | PathLike) else model
    whisper = whisper_named(transcribe)
    request = Request(
        chosen,
        medium or ("audio" if whisper else None),
        whisper=whisper,
        language_model=Path(language_model) if language_model else None,
        free=free,
        face=face,
        cache=Cache.open(cache),
        stream=stream,
    )
    if lexicon and not Path(lexicon).exists():
        raise InputError(lexicon, "no such lexicon file")
    if grammar is None and transcript is None and not (whisper or language_model or lexicon):
        return replace(request, nbest=nbest, threshold=threshold)
    if grammar is not None and transcript is not None:
        raise UsageError("give a grammar or a transcript, not both")
    home = near if near.is_dir() else near.parent
    words, lexicon_path = lexicon_for(request, home, lexicon), Path(lexicon or home / "lexicon.dict")
    if transcript is not None:
        script = replace(_transcript(transcript, words), lexicon_path=lexicon_path)
        return replace(
            request,
            script=with_script(request, script, words).script,
            lexicon=words,
            nbest=nbest,
            threshold=threshold,
        )
    if grammar is None:
        return replace(request, lexicon=words, nbest=nbest, threshold=threshold)
    sentences = _grammar(grammar, words)
    source = grammar if isinstance(grammar, str | PathLike) else "the list of phrases"
    _check_words(dict.fromkeys(sentences.words), words, source, lexicon_path)
    return replace(request, grammar=sentences, lexicon=words, nbest=nbest, threshold=threshold)


def with_script(request: Request, script: Labels, lexicon: Lexicon) -> Request:
    """The request that aligns the words of `script`."""
    if len(script.words) > MAX_SCRIPT_WORDS:
        raise InputError(script.path, f"has more than the limit of {MAX_SCRIPT_WORDS:,} words; divide it")
    lines = dict.fromkeys(script.words) | dict(zip(script.words, script.lines, strict=False))
    _check_words(lines, lexicon, script.path, script.lexicon_path)
    return replace(request, script=script.tokens, lexicon=lexicon, nbest=1, threshold=None, **_NO_OTHER_WORDS)


def _check_words(lines: dict[str, int | None], lexicon: Lexicon, source: File, lexicon_path: Path) -> None:
    for word, line in lines.items():
        if not lexicon.can_say(word):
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
