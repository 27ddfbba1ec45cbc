"""What the report's page is told of each clip. Rows are lists, which keeps a thousand clips small."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from visemic.data.errors import InputError
from visemic.data.files.disk import relative
from visemic.data.files.folders import PREVIEW_SUFFIX
from visemic.data.formats.native import about
from visemic.data.language.inventory import SILENCE
from visemic.data.scoring import pair_up
from visemic.data.track import Track
from visemic.labelling.evaluation import ClipScore, merged
from visemic.stages.media import open_media, origin_seconds, picture_stream
from visemic.tools.preview import is_preview_of

if TYPE_CHECKING:
    from visemic.decoding.files import Outcome


def track_fields(track: Track) -> dict[str, Any]:
    """Give all of the track, since the page writes it out again after edits."""
    speech = [viseme for viseme in track if viseme.id != SILENCE]
    spoken_seconds = sum(viseme.end - viseme.start for viseme in speech)
    sure_seconds = sum((viseme.end - viseme.start) * viseme.confidence for viseme in speech)
    return {
        "about": about(track),
        "read": [
            (v.start, v.end, v.name, v.confidence, *(() if v.intensity is None else (v.intensity,)))
            for v in track
        ],
        "gaps": [(gap.start, gap.end, gap.reason) for gap in track.gaps],
        "words": [(w.start, w.end, w.word, w.confidence, *w.alternatives) for w in track.words],
        "confidence": round(sure_seconds / spoken_seconds, 3) if spoken_seconds else None,
    }


def media_fields(outcome: Outcome, folder: Path) -> dict[str, Any]:
    """Say what the page may play. A preview that is not there yet may still be made, so it is linked to."""
    preview = folder / f"{outcome.name}{PREVIEW_SUFFIX}"
    stale = preview.exists() and not is_preview_of(preview, outcome.path)
    fields = {"recording": _link(outcome.path, folder), "preview": None if stale else _link(preview, folder)}
    with suppress(InputError):
        if outcome.path.is_file():
            with open_media(outcome.path, looking=True) as container:
                return fields | {
                    "filmed": bool(picture_stream(container)),
                    "origin": origin_seconds(container),
                }
    return fields


def _link(target: Path, folder: Path) -> str:
    way = relative(target, folder)
    return Path(way).as_uri() if Path(way).is_absolute() else quote(os.fsencode(way))


def score_fields(score: ClipScore) -> dict[str, Any]:
    """Give the clip's reference, and where the track departs from it."""
    truth = score.reference
    return {
        "accuracy": round(score.errors.accuracy, 3),
        "seen": score.seen,
        "text": " ".join(truth.words),
        "said": [(round(v.start, 3), round(v.end, 3), v.name) for v in truth.visemes if score.timed],
        "saidWords": [(round(w.start, 3), round(w.end, 3), w.word) for w in truth.timed_words if score.timed],
        "errors": _errors(score),
    }


def _errors(score: ClipScore) -> list[tuple[float, float, str, str]]:
    """Give each error's start and end, what was said and what was read, in order of time.

    A viseme that was missed lies where it was said or, if that is not known, after the last one read.
    """
    said, read = merged(score.reference.visemes), merged(score.track.visemes)
    errors, reached = [], read[0].start if read else 0.0
    for i, j in pair_up(*score.strings):
        wanted = "" if i is None else said[i].name
        if j is not None:
            reached = read[j].end
            if read[j].name != wanted:
                errors.append((read[j].start, read[j].end, wanted, read[j].name))
        elif i is not None and score.timed:
            errors.append((round(said[i].start, 3), round(said[i].end, 3), wanted, ""))
        else:
            errors.append((reached, reached, wanted, ""))
    return sorted(errors)
