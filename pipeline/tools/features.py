"""Any stage's output for a recording, by the stage's name, and each frame's label."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from visemic.bundled import BUNDLED
from visemic.data.arrays import Ints
from visemic.data.corpus import Clip
from visemic.data.errors import UsageError
from visemic.data.frames import Frames, at_rate, join
from visemic.recognisers.store import load_model
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.stages.versions import VERSIONS

if TYPE_CHECKING:
    from visemic.runtime.cache import Feed

STAGES = ("crops", "contours", "measures", "normalised", "encoder", "pca", "symbols", "mfcc")
LABELLED_STAGES = ("crops", "encoder")
"""Those that other models are trained on."""
_FITTED = ("encoder", "pca", "symbols")
_EXACT = ("contours", "measures")
"""Flow is good enough to read from, but these are for measuring, so they take the mesh on every frame."""
_SIDES, _RATES = range(16, 513, 2), (1, 120)


@dataclass(frozen=True)
class Stage:
    """One stage of one model, or of the bundled one. `side` and `fps` are for crops."""

    name: str
    model_path: Path | None = None
    side: int | None = None
    fps: float | None = None

    def __post_init__(self) -> None:
        if self.name not in STAGES:
            raise UsageError(f'there is no stage "{self.name}"; choose from {", ".join(STAGES)}')
        if self.name != "crops" and (self.side is not None or self.fps is not None):
            raise UsageError("--size and --fps are for --stage crops")
        if self.side is not None and self.side not in _SIDES:
            raise UsageError(f"size is {self.side}; wanted an even number from {_SIDES[0]} to {_SIDES[-1]}")
        if self.fps is not None and not _RATES[0] <= self.fps <= _RATES[1]:
            raise UsageError("fps is {}; wanted {} to {}".format(self.fps, *_RATES))
        model = self._model
        if (model.medium == "audio") != (self.name == "mfcc") or (
            self.name == "encoder" and not model.encoder
        ):
            raise UsageError(f"{self.model_path}: this model of {model.medium} has no {self.name} stage")

    @property
    def _model(self) -> Any:
        return load_model(self.model_path or BUNDLED["audio" if self.name == "mfcc" else "video"])

    @property
    def _key_frame_seconds(self) -> float:
        return 0.0 if self.name in _EXACT else float(self._model.key_frame_seconds)

    def read(self, recording: Recording, cache: Cache) -> Frames:
        """The stage's output for a whole recording."""
        return join(self.blocks(recording, cache))

    def blocks(self, recording: Recording, cache: Cache) -> Iterable[Frames]:
        """The stage's output, a block at a time."""
        if self.name == "mfcc":
            from visemic.recognisers.speech import cepstra_of
            from visemic.stages import mfcc

            return mfcc.features(cepstra_of(recording, cache, self._model.rate_hz))
        blocks = self._video_blocks(recording, cache)
        return at_rate(blocks, self.fps) if self.fps else blocks

    def _video_blocks(self, recording: Recording, cache: Cache) -> Iterable[Frames]:
        from visemic.recognisers.front_end import Descriptors, features_of
        from visemic.stages import measures
        from visemic.stages.video import read_video

        model = self._model
        match self.name:
            case "symbols":
                return model.observe(recording, cache)
            case "pca":
                return model.components(recording, cache)
            case "encoder" | "normalised":
                front_end = model.encoder if self.name == "encoder" else Descriptors()
                return features_of(front_end, recording, cache, self._key_frame_seconds)
            case "crops" if self.side:
                return measures.square_crops(
                    self._mouths(recording, cache), read_video(recording.path, []), self.side
                )
            case "crops":
                return (block.holding(block.values["crop"]) for block in self._mouths(recording, cache))
        measure = measures.contours if self.name == "contours" else measures.measures
        return (block.holding(measure(block.values)) for block in self._mouths(recording, cache))

    def _mouths(self, recording: Recording, cache: Cache) -> Feed:
        """A close-up has no tracked lips to measure."""
        from visemic.recognisers.front_end import mouths_of

        detector = None if self.name in _EXACT else self._model.front.detector
        return mouths_of(recording, cache, self._key_frame_seconds, detector)

    def labels(self, clip: Clip, frames: Frames, recording: Recording, cache: Cache) -> Ints | None:
        """The id of each frame's viseme, if the clip has labels that can be timed. -1 is not known."""
        from visemic.decoding.synchrony import best_shift
        from visemic.labelling.alignment import align_clip
        from visemic.labelling.offsets import agreement, frame_labels

        labels = align_clip(clip, cache)
        if not labels or not labels.visemes:
            return None
        times = (frames.times + frames.ends) / 2
        if self._model.encoder and labels.timed_by_sound:
            mouths = self._mouths(recording, cache)
            scores = agreement(self._model.encoder, mouths, labels.visemes, clip.lexicon.inventory)
            times += best_shift(scores, frames.ends[-1]).offset
        ids = frame_labels(labels.visemes, times)
        for start, end in labels.doubts:
            ids[(start <= times) & (times < end)] = -1
        return ids

    def settings(self) -> dict[str, Any]:
        """All that its output depends on, for a manifest."""
        model = self._model
        rate = {"frame_rate_hz": model.frame_rate_hz}
        if self.name == "mfcc":
            return {"version": VERSIONS["cepstra"], "sample_rate_hz": model.rate_hz, **rate}
        from visemic.stages.measures import MEASURES

        settings = {"tracking_version": VERSIONS["mouths"], "key_frame_seconds": self._key_frame_seconds}
        if self.name in ("normalised", *_FITTED):
            front_end = model.front.stage if self.name in _FITTED else self.name
            settings |= {"normalising_version": VERSIONS[front_end], **rate}
        if self.name in _FITTED:
            settings |= {"model": model.key, "recipe": model.card.recipe}
        chosen = {
            "size": self.side,
            "fps": self.fps,
            "columns": MEASURES if self.name == "measures" else None,
        }
        return settings | {key: value for key, value in chosen.items() if value}
