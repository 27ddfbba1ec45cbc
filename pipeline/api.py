"""The public functions. The commands are thin layers over these."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from visemic.batch import Outcome, Request, decode_files, decode_recording
from visemic.bundled import BUNDLED, check_medium
from visemic.cache import Cache
from visemic.data.arrays import Floats
from visemic.data.corpus import Corpus, nearest_lexicon
from visemic.data.errors import InputError, UsageError
from visemic.data.folders import SOUND_SUFFIXES
from visemic.data.grammar import Grammar, read_grammar
from visemic.data.labels import read_labels
from visemic.data.lexicon import Lexicon
from visemic.data.track import Gap, Track, Viseme
from visemic.inputs import name_inputs
from visemic.recording import Recording
from visemic.workers import Workers, one_thread

if TYPE_CHECKING:
    from visemic.evaluation import Evaluation
    from visemic.model import Model

File = str | PathLike[str]
Source = File | Floats | Iterable[Floats]


def decode(
    source: Source,
    *,
    fps: float | None = None,
    sample_rate: int | None = None,
    model: File | Model | None = None,
    medium: str | None = None,
    grammar: File | Sequence[str] | None = None,
    transcript: File | None = None,
    lexicon: File | None = None,
    nbest: int = 1,
    face: int | None = None,
    cache: bool = True,
) -> Track:
    """The visemes of a file, of RGB frames at `fps`, or of samples at `sample_rate`.

    `grammar` is a JSGF file, a file of phrases, or a list of phrases. `transcript` is a file of the
    words that are said. A file is read from its picture if it has one, unless `medium` is "audio".
    """
    recording, medium = _recording(source, fps, sample_rate, medium, face)
    request = make_request(
        recording.path.parent, model, medium, grammar, transcript, lexicon, nbest, face, cache
    )
    with one_thread():
        return decode_recording(request, recording)


def decode_all(
    inputs: File | Iterable[File],
    *,
    model: File | Model | None = None,
    medium: str | None = None,
    grammar: File | Sequence[str] | None = None,
    lexicon: File | None = None,
    nbest: int = 1,
    face: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: bool = True,
) -> Iterator[Outcome]:
    """A track or an error for each recording in some files and folders, in order."""
    paths = [Path(inputs)] if isinstance(inputs, str | PathLike) else [Path(each) for each in inputs]
    if not paths:
        return iter(())
    request = make_request(home_of(paths[0]), model, medium, grammar, None, lexicon, nbest, face, cache)
    return decode_files(request, name_inputs(paths), Workers(jobs, scheduler))


def stream(
    source: Source,
    *,
    fps: float | None = None,
    sample_rate: int | None = None,
    model: File | Model | None = None,
    medium: str | None = None,
    face: int | None = None,
) -> Iterator[Viseme | Gap]:
    """Visemes and gaps as they settle, from a pipe, or from frames or blocks of samples as they come."""
    recording, medium = _recording(source, fps, sample_rate, medium, face)
    decoder = Request(_model(model), medium).decoder(recording.path)
    return decoder.follow(replace(recording, live=True))


def train(
    corpus: File,
    *,
    clips: File | None = None,
    medium: str | None = None,
    recipe: str = "default",
    lexicon: File | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: bool = True,
) -> Model:
    """A model of the corpus's video, or of its sound if most clips are sound files.

    A clip that cannot be used is skipped and logged.
    """
    check_medium(medium)
    opened, workers = _corpus(corpus, clips, lexicon), Workers(jobs, scheduler)
    sounds = sum(clip.path.suffix.lower() in SOUND_SUFFIXES for clip in opened.clips)
    if medium == "audio" or (medium is None and 2 * sounds > len(opened.clips)):
        from visemic.speech.training import train_speech

        return train_speech(opened, workers=workers, cache=Cache.open(cache), seed=seed, recipe=recipe)
    from visemic.lips.training import train_lips

    return train_lips(opened, workers=workers, cache=Cache.open(cache), seed=seed, recipe=recipe)


def adapt(
    corpus: File,
    *,
    model: File | Model | None = None,
    clips: File | None = None,
    lexicon: File | None = None,
    transcripts: bool = True,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: bool = True,
) -> Model:
    """A model fitted to one person. Video with no transcript is labelled from its own sound."""
    from visemic.lips.adaptation import adapt_lips
    from visemic.model import load_model
    from visemic.speech.adaptation import adapt_speech
    from visemic.speech.model import SpeechModel

    start = _model(model) or BUNDLED["video"]
    start = load_model(start) if isinstance(start, Path) else start
    opened, workers = _corpus(corpus, clips, lexicon), Workers(jobs, scheduler)
    if isinstance(start, SpeechModel):
        return adapt_speech(start, opened, workers=workers, cache=Cache.open(cache), seed=seed)
    return adapt_lips(
        start, opened, workers=workers, cache=Cache.open(cache), seed=seed, transcripts=transcripts
    )


def align(
    corpus: File,
    output: File | None = None,
    *,
    clips: File | None = None,
    lexicon: File | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: bool = True,
) -> list[Path]:
    """Write each clip's timed words and visemes as a TextGrid, in `output` or else beside the clip."""
    from visemic.labelling import write_alignments

    folder = Path(output) if output else None
    return write_alignments(
        _corpus(corpus, clips, lexicon), folder, Workers(jobs, scheduler), Cache.open(cache)
    )


def evaluate(
    corpus: File,
    *,
    model: File | Model | None = None,
    clips: File | None = None,
    medium: str | None = None,
    grammar: File | Sequence[str] | None = None,
    lexicon: File | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: bool = True,
) -> Evaluation:
    """Decode the corpus's clips and score them against their labels."""
    from visemic.labelling import score_outcomes

    opened, workers = _corpus(corpus, clips, lexicon), Workers(jobs, scheduler)
    request = make_request(opened.root, model, medium, grammar, None, lexicon, 1, None, cache)
    outcomes = list(decode_files(request, {clip.name: clip.path for clip in opened.clips}, workers))
    return score_outcomes(opened, outcomes, request, workers)


def home_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def make_request(
    home: Path,
    model: File | Model | None,
    medium: str | None,
    grammar: File | Sequence[str] | None,
    transcript: File | None,
    lexicon: File | None,
    nbest: int,
    face: int | None,
    cache: bool,
) -> Request:
    """Read the word files. Without `lexicon`, the one nearest to the folder `home` applies."""
    request = Request(_model(model), medium, face=face, cache=Cache.open(cache))
    if grammar is None and transcript is None:
        return replace(request, nbest=nbest)
    if grammar is not None and transcript is not None:
        raise UsageError("give a grammar or a transcript, not both")
    words = _lexicon(home, Path(lexicon) if lexicon else None, request.model)
    lines: dict[str, int | None] = {}
    if transcript is not None:
        labels = read_labels(Path(transcript), words.inventory, words.entries)
        if not labels or not labels.words:
            raise InputError(transcript, "holds no words")
        sentences, lines = (
            Grammar.of_phrases([labels.words]),
            dict(zip(labels.words, labels.lines, strict=False)),
        )
    elif isinstance(grammar, str | PathLike):
        sentences = read_grammar(grammar, words)
    elif not (sentences := Grammar.of_phrases(filter(None, map(words.words_in, grammar or ())))).arcs:
        raise UsageError("the list of phrases holds no words")
    if word := next(
        (w for w in sentences.words if not (words.pronunciations(w) or words.can_guess(w))), None
    ):
        source = transcript or (grammar if isinstance(grammar, str | PathLike) else "the list of phrases")
        cause = f'"{word}" is not in the dictionary; add it to {lexicon or home / "lexicon.dict"}'
        raise InputError(source, cause, lines.get(word))
    return replace(request, grammar=sentences, forced=transcript is not None, lexicon=words, nbest=nbest)


def _lexicon(home: Path, path: Path | None, model: Path | Model | None) -> Lexicon:
    """A model of another language brings its own phonemes."""
    if model:
        from visemic.model import load_model

        own = Lexicon(inventory=(load_model(model) if isinstance(model, Path) else model).inventory)
        if path and not own.english:
            return Lexicon.read(path, own.inventory)
    return nearest_lexicon(home, path)


def _model(model: File | Model | None) -> Path | Model | None:
    return Path(model) if isinstance(model, str | PathLike) else model


def _corpus(root: File, clips: File | None, lexicon: File | None) -> Corpus:
    return Corpus.open(root, clips=clips, lexicon=Path(lexicon) if lexicon else None)


def _recording(
    source: Source, fps: float | None, sample_rate: int | None, medium: str | None, face: int | None
) -> tuple[Recording, str | None]:
    if isinstance(source, str | PathLike):
        if fps or sample_rate:
            raise UsageError("fps and sample_rate are for arrays; a file has its own")
        return Recording(Path(source), face=face), medium
    if (fps is None) == (sample_rate is None):
        raise UsageError("arrays need either fps=, for frames, or sample_rate=, for samples")
    if fps is not None:
        if not 0.1 <= fps <= 10_000:
            raise UsageError(f"fps is {fps}; wanted 0.1 to 10,000")
        return Recording(Path("frames"), source, fps, face=face), "video"
    blocks = [source] if isinstance(source, np.ndarray) else source
    return Recording(Path("samples"), blocks, sample_rate or 0), "audio"
