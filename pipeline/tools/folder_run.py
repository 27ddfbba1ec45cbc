"""What `make pipeline` does: train if asked, decode a folder, score what has labels, and report."""

from __future__ import annotations

import json
import logging
from pathlib import Path
from typing import NamedTuple

from visemic import api
from visemic.data.corpus import Corpus
from visemic.data.errors import UsageError
from visemic.data.files.disk import write_text
from visemic.data.files.protection import check_output
from visemic.decoding.files import Outcome, decode_files
from visemic.decoding.request import make_request
from visemic.labelling.references import score_outcomes
from visemic.runtime.outputs import Destination
from visemic.runtime.workers import Workers
from visemic.tools.report import write_report
from visemic.tools.tracks import TrackWriter, logged

SYNTHETIC = "SYNTHETIC DEMO: a drawn talker. Its scores say nothing of accuracy on people."
SCORES, REPORT, MODEL = "report.scores", "report.html", "model.npz"
"""None ends in .json, so none can take the name of a clip's track."""

log = logging.getLogger("visemic")


class Run(NamedTuple):
    """What became of each clip, and the lines to print."""

    outcomes: list[Outcome]
    summary: str


def run_folder(
    videos: Path | None,
    output: Path,
    *,
    train: Path | None = None,
    model: Path | None = None,
    grammar: Path | None = None,
    workers: Workers,
    cache: bool = True,
) -> Run:
    """With no `videos`, a demo corpus is drawn, and a model is trained on it unless one is given."""
    if train and model:
        raise UsageError("give a corpus to train on or a model, not both")
    title, lines = f"visemic: {videos}", []
    if videos is None:
        from visemic.synthetic import draw_corpus

        log.info("Drawing the demo corpus in %s", output / "demo")
        drawn = draw_corpus(output / "demo")
        videos, title, lines = drawn.test, SYNTHETIC, [SYNTHETIC]
        if not (train or model):
            train = drawn.train
    corpus = Corpus.open(videos, exclude=output)
    if train:
        check_output(model := output / MODEL)
        api.train(train, jobs=workers.jobs, scheduler=workers.scheduler, cache=cache).save(model)
        lines.append(f"Model: {model}")
    request = make_request(videos, model=model, grammar=grammar, cache=cache)
    decoded = decode_files(request, {clip.name: clip.path for clip in corpus.clips}, workers)
    writer = TrackWriter(Destination(output), "json", protected=[grammar])
    outcomes = list(logged(map(writer.write, decoded)))
    evaluation = score_outcomes(corpus, outcomes, request, workers)
    for line in evaluation.skipped[sum(bool(outcome.error) for outcome in outcomes) :]:
        log.warning("Not scored: %s", line)
    scored = bool(evaluation.clips or evaluation.seen)
    if scored:
        figures = {"synthetic": title == SYNTHETIC, **evaluation.figures()}
        write_text(output / SCORES, json.dumps(figures, indent=1) + "\n")
        lines.append(evaluation.summary())
    write_report(output / REPORT, outcomes, evaluation if scored else None, title)
    done = sum(outcome.track is not None for outcome in outcomes)
    lines += [f"Tracks: {done} of {len(outcomes)} clips, in {output}", f"Report: {output / REPORT}"]
    return Run(outcomes, "\n".join(lines))
