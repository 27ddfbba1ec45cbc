"""An adapted model is tried on speech that it was not fitted to, and is refused if it got worse."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from visemic.data.errors import InputError
from visemic.training.tuning import AnyModel, Example, free_errors, judged

Piece = TypeVar("Piece")

HELD_OUT_SHARE = 1 / 6
TOO_LITTLE = "holds too little speech to adapt to; record a minute or more"
_MOST_HELD_OUT = 60

log = logging.getLogger("visemic")


def held_out_apart(pieces: Sequence[Piece], root: Path) -> tuple[list[Piece], list[Piece]]:
    """Divide pieces of a few seconds into those to fit and those to test on, which are spread evenly."""
    if len(pieces) < 2:
        raise InputError(root, TOO_LITTLE)
    step = max(min(round(1 / HELD_OUT_SHARE), len(pieces)), len(pieces) // _MOST_HELD_OUT)
    held = range(step // 2, len(pieces), step)
    return [piece for place, piece in enumerate(pieces) if place not in held], [
        pieces[place] for place in held
    ]


def if_better(
    start: AnyModel,
    before: Sequence[Example],
    adapted: AnyModel,
    after: Sequence[Example],
    root: Path,
    advice: str,
) -> AnyModel:
    """The adapted model, recalibrated. Each model has its own examples of the same held-out speech."""
    old, new = free_errors(start, before), free_errors(adapted, after)
    figures = f"{old.accuracy:.1%} before adapting and {new.accuracy:.1%} after"
    if new.edits > old.edits:
        raise InputError(root, f"no model was written, as held-out accuracy was {figures}; {advice}")
    log.info("Viseme accuracy on %d held-out visemes: %s", new.total, figures)
    return replace(adapted, calibration=adapted.calibration.shifted(judged(adapted, after)))
