"""Any stage's output for a recording, by the stage's name."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from visemic.bundled import BUNDLED
from visemic.data.errors import UsageError
from visemic.data.frames import Frames
from visemic.recognisers.model import Model
from visemic.recognisers.store import load_model
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.stages.versions import VERSIONS

STAGES = ("crops", "contours", "normalised", "pca", "symbols", "mfcc")
_FITTED = ("pca", "symbols")


def read_stage(
    source: Path | Recording, stage: str, model: Path | None = None, cache: Cache | None = None
) -> Iterator[Frames]:
    """Crops and contours come at the video's own times, MFCC at 100 frames a second and the rest at 50.

    Contours are (frames, 40, 2): x and y of the outer edge and then the inner, in the upright picture.
    """
    recording, cache = source if isinstance(source, Recording) else Recording(source), cache or Cache()
    chosen: Any = _model_for(stage, model)
    if stage == "mfcc":
        from visemic.recognisers.speech import cepstra_of
        from visemic.stages import mfcc, sound

        return iter(mfcc.features(cepstra_of(recording, cache, chosen.rate_hz if chosen else sound.RATE_HZ)))
    if stage in _FITTED:
        return iter((chosen.components if stage == "pca" else chosen.observe)(recording, cache))
    from visemic.recognisers.front_end import mouths_of, normalised_of

    key_frame_seconds = _key_frame_seconds(stage, chosen)
    if stage == "normalised":
        return iter(normalised_of(recording, cache, key_frame_seconds))
    mouths = mouths_of(recording, cache, key_frame_seconds)
    return (
        block.holding(block.values["crop"] if stage == "crops" else _contours(block.values))
        for block in mouths
    )


def settings_of(stage: str, model: Path | None = None) -> dict[str, Any]:
    """All that a stage's output depends on, for a manifest."""
    chosen: Any = _model_for(stage, model)
    if stage == "mfcc":
        from visemic.stages import mfcc, sound

        rate_hz = chosen.rate_hz if chosen else sound.RATE_HZ
        return {
            "version": VERSIONS["cepstra"],
            "sample_rate_hz": rate_hz,
            "frame_rate_hz": mfcc.FRAME_RATE_HZ,
        }
    from visemic.stages import resample

    key_frame_seconds = _key_frame_seconds(stage, chosen)
    settings = {"tracking_version": VERSIONS["mouths"], "key_frame_seconds": key_frame_seconds}
    if stage in ("normalised", *_FITTED):
        settings |= {"normalising_version": VERSIONS["normalised"], "frame_rate_hz": resample.FRAME_RATE_HZ}
    return settings | ({"model": chosen.key, "recipe": chosen.card.recipe} if stage in _FITTED else {})


def _key_frame_seconds(stage: str, model: Any) -> float:
    """Flow is good enough to read from, but contours are for measuring, so they take the mesh each time."""
    from visemic.stages.mouth import Tracking

    return 0.0 if stage == "contours" else float((model or Tracking).key_frame_seconds)


def _model_for(stage: str, path: Path | None) -> Model | None:
    if stage not in STAGES:
        raise UsageError(f'there is no stage "{stage}"; choose from {", ".join(STAGES)}')
    if not path and stage not in _FITTED:
        return None
    model = load_model(path or BUNDLED["video"])
    if (model.medium == "audio") != (stage == "mfcc"):
        raise UsageError(f"{path}: a model of {model.medium} has no {stage} stage")
    return model


def _contours(mouths: np.ndarray) -> np.ndarray:
    points = mouths["region"][:, :1] + mouths["region"][:, 1:] * mouths["lips"]
    return np.stack([points.real, points.imag], axis=2)
