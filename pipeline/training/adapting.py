"""An adapted model is tried on speech that it was not fitted to, and is refused if it got worse."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from visemic.data.errors import InputError
from visemic.recognisers.model import Model
from visemic.training.tuning import Example, free_errors, judged

HELD_OUT_SHARE = 1 / 6
_MOST_HELD_OUT = 60

log = logging.getLogger("visemic")


def held_out_apart[Piece](pieces: Sequence[Piece]) -> tuple[list[Piece], list[Piece]]:
    """Divide pieces of a few seconds into those to fit and those to test on, which are spread evenly."""
    step = max(min(round(1 / HELD_OUT_SHARE), len(pieces)), len(pieces) // _MOST_HELD_OUT, 1)
    held = range(step // 2, len(pieces), step)
    return [piece for place, piece in enumerate(pieces) if place not in held], [
        pieces[place] for place in held
    ]


def adapted_if_better[AnyModel: Model, Piece](
    start: AnyModel,
    fit: Callable[[Sequence[Piece]], AnyModel],
    examples: Callable[[AnyModel, Sequence[Piece]], Sequence[Example]],
    pieces: tuple[Sequence[Piece], Sequence[Piece]],
    root: Path,
    advice: str,
) -> AnyModel:
    """Fit the first `pieces` and try the result on the others. If it helps, fit them all.

    The confidence is moved to suit how the trial did, since the final model has met everything.
    """
    fitted, held = pieces
    if not (fitted and held):
        raise InputError(root, "holds too little speech to adapt to; record a minute or more")
    trial = fit(fitted)
    tried = examples(trial, held)
    old, new = free_errors(start, examples(start, held)), free_errors(trial, tried)
    figures = f"{old.accuracy:.1%} before adapting and {new.accuracy:.1%} after"
    if new.edits > old.edits:
        raise InputError(root, f"no model was written, as held-out accuracy was {figures}; {advice}")
    log.info("Viseme accuracy on %d held-out visemes: %s", new.total, figures)
    return replace(fit([*fitted, *held]), calibration=trial.calibration.shifted(judged(trial, tried)))
