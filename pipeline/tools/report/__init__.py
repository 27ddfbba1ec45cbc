"""One HTML file that shows a run: every clip's timeline to inspect and correct, and the scores."""

import base64
import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from jinja2 import Environment, FileSystemLoader

from visemic.data.files.disk import write_text
from visemic.data.files.protection import check_output
from visemic.data.formats.native import VERSION
from visemic.data.language.inventory import MPEG4, SILENCE
from visemic.tools.report.clips import media_fields, score_fields, track_fields

if TYPE_CHECKING:
    from visemic.decoding.files import Outcome
    from visemic.labelling.evaluation import Evaluation

_MOST_SUBSTITUTIONS, _MOST_OTHER_ERRORS = 10, 5


class Confusion(NamedTuple):
    """One kind of error. Nothing was said in an insertion, and nothing was read in a deletion."""

    said: str
    read: str
    times: int


def write_report(
    path: str | PathLike[str],
    outcomes: Iterable[Outcome],
    evaluation: Evaluation | None = None,
    title: str = "Visemes",
) -> None:
    """Write a page that needs no network and no other file. Recordings are linked to, never copied in."""
    path, outcomes = Path(path), list(outcomes)
    check_output(path, [outcome.path for outcome in outcomes])
    scored = (*evaluation.clips, *evaluation.seen) if evaluation else ()
    scores = {score.track.source: score for score in scored}
    clips = []
    for outcome in outcomes:
        clip: dict[str, Any] = {"name": outcome.name, "file": outcome.path.name}
        if outcome.track is None:
            clip["error"] = str(outcome.error)
        else:
            clip |= track_fields(outcome.track) | media_fields(outcome, path.parent)
            if outcome.track.source in scores:
                clip |= score_fields(scores[outcome.track.source])
        clips.append(clip)
    confusions = _ranked_confusions(evaluation) if evaluation else []
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = templates.get_template("report.html").render(
        title=title,
        data={"clips": clips, "faces": _faces(), "version": VERSION},
        failures=[clip["error"] for clip in clips if "error" in clip],
        seconds=sum(outcome.track.duration for outcome in outcomes if outcome.track is not None),
        evaluation=evaluation if scores else None,
        summary=_summary(evaluation) if evaluation and scores else (),
        # Misses far outnumber substitutions in video, and would hide them in one list or on one scale.
        substitutions=[error for error in confusions if error.said and error.read][:_MOST_SUBSTITUTIONS],
        other_errors=[error for error in confusions if not (error.said and error.read)][:_MOST_OTHER_ERRORS],
        skipped=evaluation.skipped if evaluation else (),
    )
    write_text(path, page)


def _summary(evaluation: Evaluation) -> list[str]:
    """The interval comes from resampling clips, so one clip has none to show."""
    text = evaluation.summary()
    if len(evaluation.clips) == 1:
        text = re.sub(r" \(95% interval [^)]*\)", "", text).replace(" on 1 clips", " on 1 clip")
    return text.splitlines()


def _ranked_confusions(evaluation: Evaluation) -> list[Confusion]:
    names = ["" if id == SILENCE else name for id, name in enumerate(evaluation.names)]
    confusions = [
        Confusion(names[said], names[read], times)
        for said, row in enumerate(evaluation.confusion.tolist())
        for read, times in enumerate(row)
        if times and said != read
    ]
    return sorted(confusions, key=lambda confusion: -confusion.times)


def _faces() -> dict[str, str]:
    """Draw the talker showing each viseme, which stands in where the browser cannot play a recording."""
    import cv2

    from visemic.synthetic.face import Pose, draw_face

    faces = {}
    for name in MPEG4:
        face = draw_face(name, pose=Pose(y=-0.1, scale=1.35), size=(240, 240))
        _, file = cv2.imencode(".webp", face[..., ::-1], (cv2.IMWRITE_WEBP_QUALITY, 80))
        faces[name] = f"data:image/webp;base64,{base64.b64encode(file.data).decode()}"
    return faces
