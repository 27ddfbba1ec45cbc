"""One HTML file that shows a run: every clip's timeline, and the scores where there are labels."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader

from visemic.data.files.disk import write_text
from visemic.data.files.folders import PREVIEW_SUFFIX
from visemic.data.files.protection import check_output
from visemic.data.language.inventory import MPEG4, SILENCE
from visemic.data.scoring import pair_up
from visemic.data.track import Track

if TYPE_CHECKING:
    from visemic.decoding.files import Outcome
    from visemic.labelling.evaluation import ClipScore, Evaluation


def write_report(
    path: str | PathLike[str],
    outcomes: Iterable[Outcome],
    evaluation: Evaluation | None = None,
    title: str = "Visemes",
) -> None:
    """The page needs no network and no other file. Recordings are linked to, never copied into it."""
    path, outcomes = Path(path), list(outcomes)
    check_output(path, [outcome.path for outcome in outcomes])
    scores = (
        {score.track.source: score for score in (*evaluation.clips, *evaluation.seen)} if evaluation else {}
    )
    clips = []
    for name, source, track, error in outcomes:
        links = [_link(source, path.parent), _link(path.parent / f"{name}{PREVIEW_SUFFIX}", path.parent)]
        clip = {"name": name, "error": str(error)} if track is None else {"name": name, **_shown(track)}
        if evaluation and track is not None and track.source in scores:
            clip |= _scored(scores[track.source], evaluation.names)
        clips.append(clip | {"media": links})
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = templates.get_template("report.html").render(
        title=title,
        clips=clips,
        faces=_faces(),
        failures=[clip["error"] for clip in clips if "error" in clip],
        seconds=sum(outcome.track.duration for outcome in outcomes if outcome.track is not None),
        evaluation=evaluation if scores else None,
        skipped=evaluation.skipped if evaluation else (),
    )
    write_text(path, page)


def _link(target: Path, folder: Path) -> str:
    try:
        return quote(os.fsencode(Path(os.path.relpath(target, folder)).as_posix()))
    except ValueError:  # they are on different Windows drives
        return target.absolute().as_uri()


def _shown(track: Track) -> dict[str, Any]:
    speech = [(v.end - v.start, v.confidence) for v in track if v.id != SILENCE]
    notes = list(track.warnings)
    if track.rejected:
        notes.append("the speech fits nothing in the grammar")
    spoken_seconds = sum(seconds for seconds, _ in speech)
    return {
        "duration": track.duration,
        "read": [(v.start, v.end, v.name, v.confidence) for v in track],
        "gaps": [(gap.start, gap.end, gap.reason) for gap in track.gaps],
        "words": [(w.start, w.end, "/".join((w.word, *w.alternatives))) for w in track.words],
        "confidence": round(sum(a * b for a, b in speech) / spoken_seconds, 3) if spoken_seconds else None,
        "notes": notes,
        "exports": track.exports,
    }


def _scored(score: ClipScore, names: tuple[str, ...]) -> dict[str, Any]:
    (said, read), truth = score.strings, score.reference
    return {
        "accuracy": round(score.errors.accuracy, 3),
        "seen": score.seen,
        "text": " ".join(truth.words),
        "said": [(round(v.start, 3), round(v.end, 3), v.name) for v in truth.visemes if score.timed],
        "saidWords": [(round(w.start, 3), round(w.end, 3), w.word) for w in truth.timed_words if score.timed],
        "pairs": [
            ("" if i is None else names[said[i]], "" if j is None else names[read[j]])
            for i, j in pair_up(said, read)
        ],
    }


def _faces() -> dict[str, str]:
    """The drawn talker showing each viseme, which stands in where the browser cannot play a recording."""
    import cv2

    from visemic.synthetic.face import Pose, draw_face

    faces = {name: draw_face(name, pose=Pose(y=-0.1, scale=1.35), size=(240, 240)) for name in MPEG4}
    files = {
        name: cv2.imencode(".webp", face[..., ::-1], (cv2.IMWRITE_WEBP_QUALITY, 80))[1]
        for name, face in faces.items()
    }
    return {
        name: f"data:image/webp;base64,{base64.b64encode(file.data).decode()}" for name, file in files.items()
    }
