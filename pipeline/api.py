"""The public functions. The commands are thin layers over these."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from visemic.bundled import BUNDLED, check_medium, whisper_named
from visemic.data.corpus import Corpus
from visemic.data.errors import InputError, UsageError
from visemic.data.files.disk import File
from visemic.data.files.folders import SOUND_SUFFIXES
from visemic.data.files.protection import Outputs
from visemic.data.segments import Gap, Viseme
from visemic.data.track import Track
from visemic.decoding.batch import Task, decode_tasks, scripted_requests
from visemic.decoding.files import Outcome, decode_recording
from visemic.decoding.request import Request, make_request
from visemic.runtime.cache import Cache
from visemic.runtime.inputs import by_home, check_transcript, name_inputs
from visemic.runtime.recording import Recording, Source
from visemic.runtime.workers import Workers, one_thread

if TYPE_CHECKING:
    from visemic.decoding.phrases import Phrase
    from visemic.labelling.evaluation import Evaluation
    from visemic.labelling.preparation import Prepared
    from visemic.recognisers.model import Model
    from visemic.recognisers.phrases import PhraseModel

log = logging.getLogger("visemic")


def decode(
    source: Source,
    *,
    fps: float | None = None,
    sample_rate: int | None = None,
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
) -> Track:
    """The visemes of a file, of RGB frames at `fps`, or of samples at `sample_rate`.

    `grammar` is a JSGF file, a file of phrases, or a list of phrases. `transcript` is a file of the
    words that are said. A file is read from its picture if it has one, unless `medium` is "audio" or "both".

    With neither, the bundled speech model searches English words. `language_model` is an ARPA file to
    search instead, `free` searches none, and `transcribe` takes them from Whisper, or from the Whisper
    model that it names.
    """
    recording = Recording.of(source, fps=fps, sample_rate=sample_rate, face=face, stream=stream)
    request = make_request(
        recording.path,
        model=model,
        medium=recording.medium or medium,
        grammar=grammar,
        transcript=transcript,
        transcribe=transcribe,
        language_model=language_model,
        free=free,
        lexicon=lexicon,
        nbest=nbest,
        threshold=threshold,
        face=face,
        stream=stream,
        cache=cache,
    )
    with one_thread():
        return decode_recording(request, recording)


def decode_all(
    inputs: File | Iterable[File],
    *,
    model: File | Model | None = None,
    medium: str | None = None,
    grammar: File | Sequence[str] | None = None,
    transcript: File | None = None,
    transcripts: bool = False,
    transcribe: bool | File = False,
    language_model: File | None = None,
    free: bool = False,
    lexicon: File | None = None,
    nbest: int = 1,
    threshold: float | None = None,
    face: int | None = None,
    stream: int | None = None,
    exclude: File | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: bool = True,
) -> Iterator[Outcome]:
    """Give a track or an error for each recording in some files and folders, in order.

    The folder `exclude` is not searched. A `transcript` is the words of one file. With `transcripts`,
    each recording that has a script beside it, or a row in a table, is aligned to that.
    """
    paths = [Path(inputs)] if isinstance(inputs, str | PathLike) else [Path(source) for source in inputs]
    if transcript and transcripts:
        raise UsageError("give --transcript or --transcripts, not both")
    if not paths:
        return iter(())
    check_transcript(transcript, paths)
    named = name_inputs(paths, Path(exclude) if exclude else None)
    requests: dict[Path, Request | InputError] = {}
    for home, files in by_home(paths, named.values()).items():
        request = make_request(
            home,
            model=model,
            medium=medium,
            grammar=grammar,
            transcript=transcript,
            transcribe=transcribe,
            language_model=language_model,
            free=free,
            lexicon=lexicon,
            nbest=nbest,
            threshold=threshold,
            face=face,
            stream=stream,
            cache=cache,
        )
        requests |= dict.fromkeys(files.values(), request)
        if transcripts:
            requests |= scripted_requests(request, home, files, lexicon, whole=home in paths)
    tasks = [Task(name, path, requests[path]) for name, path in named.items()]
    return decode_tasks(tasks, Workers(jobs, scheduler))


def stream(
    source: Source,
    *,
    fps: float | None = None,
    sample_rate: int | None = None,
    model: File | Model | None = None,
    medium: str | None = None,
    grammar: File | Sequence[str] | None = None,
    lexicon: File | None = None,
    threshold: float | None = None,
    face: int | None = None,
    stream: int | None = None,
) -> Iterator[Viseme | Gap | Phrase]:
    """Visemes and gaps as they settle, from a pipe, or from frames or blocks of samples as they come.

    With a model from `enrol`, or with a `grammar` for the lips, it gives each phrase at the pause after it.
    """
    recording = Recording.of(source, fps=fps, sample_rate=sample_rate, face=face, stream=stream)
    if medium == "both":
        raise UsageError("--from both reads its input twice, so it needs a file")
    medium = recording.medium or medium
    request = make_request(
        recording.path,
        model=model,
        medium=medium,
        grammar=grammar,
        lexicon=lexicon,
        nbest=1 if grammar is None else 3,
        threshold=threshold,
        face=face,
        stream=stream,
    )
    free = not (request.grammar or request.enrolled)
    decoder = replace(request, free=free).decoder(recording.path)

    def follow() -> Iterator[Viseme | Gap | Phrase]:
        if free:
            yield from decoder.follow(replace(recording, live=True))
        else:
            from visemic.decoding.phrases import follow_phrases

            yield from follow_phrases(decoder, replace(recording, live=True))
        for warning in recording.warnings:
            log.warning("%s: %s", recording.path, warning)

    return follow()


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
    if medium == "both":
        raise UsageError("a model reads one medium; train it with --from video or --from audio")
    opened, workers = Corpus.open(corpus, clips=clips, lexicon=lexicon), Workers(jobs, scheduler)
    if (medium or _usual_medium(opened)) == "audio":
        from visemic.training.speech.training import train_speech

        return train_speech(opened, workers=workers, cache=Cache.open(cache), seed=seed, recipe=recipe)
    from visemic.training.lips.training import train_lips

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
    """A model fitted to one person. A clip with no transcript is labelled from its own sound.

    Part of the corpus is held out, and if the model reads that worse than before, InputError is raised.
    """
    from visemic.recognisers.phonemes import PhonemeModel
    from visemic.recognisers.speech import SpeechModel
    from visemic.recognisers.store import as_model
    from visemic.training.lips.adaptation import adapt_lips
    from visemic.training.speech.adaptation import adapt_speech
    from visemic.training.speech.head import adapt_phonemes

    opened, workers = Corpus.open(corpus, clips=clips, lexicon=lexicon), Workers(jobs, scheduler)
    start = as_model(BUNDLED[_usual_medium(opened)] if model is None else model)
    if isinstance(start, PhonemeModel):
        return adapt_phonemes(
            start, opened, workers=workers, cache=Cache.open(cache), seed=seed, transcripts=transcripts
        )
    if isinstance(start, SpeechModel):
        return adapt_speech(start, opened, workers=workers, cache=Cache.open(cache), seed=seed)
    return adapt_lips(
        start, opened, workers=workers, cache=Cache.open(cache), seed=seed, transcripts=transcripts
    )


def enrol(
    folder: File,
    *,
    model: File | Model | None = None,
    pause_seconds: float | None = None,
    jobs: int | None = None,
    cache: bool = True,
) -> PhraseModel:
    """A model of one person's phrases, from a subfolder of takes for each. An empty one is typed English.

    A take or a phrase that cannot be used is skipped and logged.
    """
    from visemic.recognisers.store import as_model
    from visemic.training.phrases.enrolment import enrol_phrases

    lips = as_model(BUNDLED["video"] if model is None else model)
    return enrol_phrases(Path(folder), lips, pause_seconds, workers=Workers(jobs), cache=Cache.open(cache))


def prepare(
    footage: File,
    output: File,
    *,
    transcribe: bool | File = False,
    lexicon: File | None = None,
    force: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: bool = True,
) -> Prepared:
    """Choose the cuts of raw footage that can be learned from, and list them in the corpus `output`.

    Words come from each recording's script or subtitles, or else from the speech model or from Whisper.
    """
    from visemic.labelling.preparation import prepare_footage

    opened, outputs = Corpus.open(footage, lexicon=lexicon, exclude=Path(output)), Outputs((lexicon,), force)
    workers, whisper = Workers(jobs, scheduler), whisper_named(transcribe)
    return prepare_footage(opened, Path(output), whisper, workers, Cache.open(cache), outputs)


def align(
    corpus: File,
    output: File | None = None,
    *,
    clips: File | None = None,
    lexicon: File | None = None,
    force: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: bool = True,
) -> list[Path]:
    """Write each clip's timed words and visemes as a TextGrid, in `output` or else beside the clip."""
    from visemic.labelling.references import write_alignments

    folder = Path(output) if output else None
    opened, outputs = Corpus.open(corpus, clips=clips, lexicon=lexicon), Outputs((clips, lexicon), force)
    return write_alignments(opened, folder, Workers(jobs, scheduler), Cache.open(cache), outputs)


def evaluate(
    corpus: File,
    *,
    model: File | Model | None = None,
    clips: File | None = None,
    medium: str | None = None,
    grammar: File | Sequence[str] | None = None,
    transcribe: bool | File = False,
    language_model: File | None = None,
    free: bool = False,
    lexicon: File | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: bool = True,
) -> Evaluation:
    """Decode the corpus's clips and score them against their labels."""
    from visemic.labelling.references import score_outcomes

    opened, workers = Corpus.open(corpus, clips=clips, lexicon=lexicon), Workers(jobs, scheduler)
    request = make_request(
        opened.root,
        model=model,
        medium=medium,
        grammar=grammar,
        transcribe=transcribe,
        language_model=language_model,
        free=free,
        lexicon=lexicon,
        cache=cache,
    )
    outcomes = list(decode_tasks([Task.of(clip, request) for clip in opened.clips], workers))
    return score_outcomes(opened, outcomes, request, workers)


def _usual_medium(corpus: Corpus) -> str:
    sounds = sum(clip.path.suffix.lower() in SOUND_SUFFIXES for clip in corpus.clips)
    return "audio" if 2 * sounds > len(corpus.clips) else "video"
