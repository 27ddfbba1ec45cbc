"""Decoding many files on workers, each with its own words."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from visemic.data.corpus import Clip, clips_of
from visemic.data.errors import InputError, UsageError
from visemic.data.files.disk import File
from visemic.data.track import Track
from visemic.decoding.files import Outcome, decode_recording
from visemic.decoding.request import Request, lexicon_for, with_script
from visemic.runtime.recording import Recording, recording_of
from visemic.runtime.workers import Workers


class Task(NamedTuple):
    """One file to decode."""

    name: str
    path: Path
    request: Request | InputError
    """An error is that of its script."""
    recording: Recording | None = None
    """If it is not the whole file."""

    @staticmethod
    def of(clip: Clip, request: Request) -> Task:
        """For one clip of a corpus."""
        return Task(clip.name, clip.path, request, recording_of(clip))


def scripted_requests(
    request: Request, home: Path, files: dict[str, Path], lexicon: File | None, *, whole: bool
) -> dict[Path, Request | InputError]:
    """A request for each of the files that has a script. `whole` says that `home` holds no others."""
    words = lexicon_for(request, home, lexicon)
    requests: dict[Path, Request | InputError] = {}
    for clip in clips_of(home, files, words, Path(lexicon) if lexicon else None, whole=whole):
        try:
            if (script := clip.labels()) and script.words:
                requests[clip.path] = with_script(request, script, words)
        except InputError as error:
            requests[clip.path] = error
    return requests


def decode_tasks(tasks: Sequence[Task], workers: Workers) -> Iterator[Outcome]:
    """One outcome for each task, in order. A fault that is not the input's own stops the run."""
    for task in tasks:
        if isinstance(task.request, Request):
            _ = task.request.key  # computed here, it travels to the workers
    for task, result in zip(tasks, workers.map(_decode, tasks, "decode"), strict=True):
        if isinstance(result, Track):
            yield Outcome(task.name, task.path, result, None)
        elif isinstance(task.request, InputError):
            yield Outcome(task.name, task.path, None, task.request)
        elif isinstance(result, InputError) and Path(result.path) == task.path:
            yield Outcome(task.name, task.path, None, result)
        elif task.request.script and not isinstance(result, InputError | UsageError):
            yield Outcome(task.name, task.path, None, InputError(task.path, str(result)))
        else:
            raise result


def _decode(task: Task) -> Track:
    if isinstance(task.request, InputError):
        raise task.request
    recording = task.recording or Recording(task.path, face=task.request.face, stream=task.request.stream)
    return decode_recording(task.request, recording)
