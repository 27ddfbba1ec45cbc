"""What `make pipeline` does: train if asked, decode a folder, score what has labels, and report."""

import json
import logging
from pathlib import Path
from typing import NamedTuple

from visemic import api
from visemic.data.corpus import Corpus
from visemic.data.errors import UsageError, logging_failure
from visemic.data.files.protection import Outputs
from visemic.data.files.stale import kept_current, withdraw
from visemic.decoding.batch import Task, decode_tasks
from visemic.decoding.files import Outcome
from visemic.decoding.request import make_request
from visemic.labelling.references import score_outcomes
from visemic.runtime.outputs import Destination, write_tree
from visemic.runtime.workers import Workers
from visemic.tools.report import write_report
from visemic.tools.tracks import TrackWriter, logged

SYNTHETIC = "SYNTHETIC DEMO: a drawn talker. Its scores say nothing of accuracy on people."
SCORES, REPORT, MODEL = "report.scores", "report.html", "model.npz"
"""None ends in .json, so none can take the name of a clip's track."""
DEMO = "demo"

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
    medium: str | None = None,
    grammar: Path | None = None,
    workers: Workers,
    cache: bool = True,
    force: bool = False,
) -> Run:
    """With no `videos`, a demo corpus is drawn, and a model is trained on it unless one is given."""
    if train and model:
        raise UsageError("give a corpus to train on or a model, not both")
    title, lines, trained_on = f"visemic: {videos}", [], train
    if videos is None:
        from visemic.synthetic import draw_corpus

        log.info("Drawing the demo corpus in %s", output / DEMO)
        videos, title, lines = output / DEMO / "test", SYNTHETIC, [SYNTHETIC]
        write_tree(draw_corpus, output / DEMO, Outputs(force=force))
        if not (train or model):
            train = output / DEMO / "train"
    corpus, outputs = Corpus.open(videos, exclude=output), Outputs((videos, train, model, grammar), force)
    if train:
        outputs.check(model := output / MODEL, trained_on)
        own = None if medium == "both" else medium
        trained = api.train(train, medium=own, jobs=workers.jobs, scheduler=workers.scheduler, cache=cache)
        with outputs.draft(model, trained_on) as draft:
            trained.save(draft)
        lines.append(f"Model: {model}")
    request = make_request(videos, model=model, medium=medium, grammar=grammar, cache=cache)
    decoded = decode_tasks([Task.of(clip, request) for clip in corpus.clips], workers)
    writer, outcomes, done = TrackWriter(Destination(output), ["json"], outputs=outputs), [], 0
    with kept_current(output, [videos]):
        for outcome in logged(decoded):
            done += writer.write(outcome)
            outcomes.append(outcome)
    evaluation = score_outcomes(corpus, outcomes, request, workers)
    for line in evaluation.skipped[sum(bool(outcome.error) for outcome in outcomes) :]:
        log.warning("Not scored: %s", line)
    scored = bool(evaluation.clips or evaluation.seen)
    if scored:
        figures = {"synthetic": title == SYNTHETIC, **evaluation.figures()}
        with logging_failure():
            outputs.write(output / SCORES, json.dumps(figures, indent=1) + "\n")
        lines.append(evaluation.summary())
    else:
        withdraw(output / SCORES, None, "no clip was scored")
    lines.append(f"Tracks: {done} of {len(outcomes)} clips, in {output}")
    with logging_failure():
        with outputs.draft(output / REPORT) as draft:
            write_report(draft, outcomes, evaluation, title)
        lines.append(f"Report: {output / REPORT}")
    return Run(outcomes, "\n".join(lines))
