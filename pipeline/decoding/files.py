"""Decoding files: one, or many on workers. A track that is in the cache costs no model and no video."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from visemic.bundled import BUNDLED, check_medium, medium_of
from visemic.cache import Cache, digest
from visemic.data.errors import InputError, UsageError, VisemicError
from visemic.data.files import content_hash, file_errors
from visemic.data.formats import parse_track, render_track
from visemic.data.grammar import Grammar
from visemic.data.lexicon import Lexicon
from visemic.data.track import Track
from visemic.recording import Recording
from visemic.workers import Workers

if TYPE_CHECKING:
    from visemic.decoding import Decoder
    from visemic.model import Model

VERSION = 1
"""Of everything between a file and its track. Raise it along with any stage's version."""

_decoders: dict[tuple[str, str | None], Decoder] = {}


class Outcome(NamedTuple):
    """What became of one input: a track or an error."""

    name: str
    path: Path
    track: Track | None
    error: VisemicError | None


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
        if self.nbest > 1 and not self.grammar:
            raise UsageError("--nbest lists other sentences, so it needs --grammar")

    @cached_property
    def key(self) -> str:
        models = [self.model] if self.model else [path for path in BUNDLED.values() if path.exists()]
        keys = tuple(_file_key(model) if isinstance(model, Path) else model.key for model in models)
        grammar = self.grammar and (self.grammar.arcs, tuple(sorted(self.grammar.finals)))
        return digest(VERSION, keys, self.medium, grammar, self.forced, self.lexicon, self.nbest, self.face)

    def decoder(self, path: Path) -> Decoder:
        from visemic.decoding import Decoder
        from visemic.model import load_model

        medium = self.medium or (None if self.model else medium_of(path))
        if (self.key, medium) not in _decoders:
            model = self.model or BUNDLED[str(medium)]
            model = load_model(model) if isinstance(model, Path) else model
            if medium not in (None, model.medium):
                raise UsageError(f"the model reads {model.medium}, not {medium}")
            if len(_decoders) >= 4:
                _decoders.clear()
            decoder = Decoder(model, self.grammar, self.lexicon, forced=self.forced, nbest=self.nbest)
            _decoders[self.key, medium] = decoder
        return _decoders[self.key, medium]


def _file_key(model: Path) -> str:
    """Every call from Python makes a request, so a model is hashed again only if its file changes."""
    with file_errors(model):
        status = model.stat()
    return _hash_of(model.absolute(), status.st_ino, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=8)
def _hash_of(path: Path, *_identity: int) -> str:
    return content_hash(path)


def decode_recording(request: Request, recording: Recording) -> Track:
    def compute() -> str:
        return render_track(request.decoder(recording.path).track(recording, request.cache), "json")

    text = request.cache.remember("tracks", recording.key and digest(recording.key, request.key), compute)
    return replace(parse_track(text, recording.path), source=str(recording.path))


def _decode_file(request: Request, path: Path) -> Track:
    return decode_recording(request, Recording(path, face=request.face))


def decode_files(request: Request, inputs: dict[str, Path], workers: Workers) -> Iterator[Outcome]:
    """One outcome for each named input, in order. A fault that is not the input's own stops the run."""
    _ = request.key
    tracks: Iterable[Track | VisemicError] = workers.map(
        partial(_decode_file, request), inputs.values(), "decode"
    )
    for (name, path), track in zip(inputs.items(), tracks, strict=True):
        if isinstance(track, Track):
            yield Outcome(name, path, track, None)
        elif isinstance(track, InputError) and Path(track.path) == path:
            yield Outcome(name, path, None, track)
        else:
            raise track
