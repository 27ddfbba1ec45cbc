"""Scoring tracks against the reference alignments of their clips."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from visemic.data.arrays import Flags, Floats, Ints
from visemic.data.labels import Labels
from visemic.data.language.inventory import MPEG4, SILENCE
from visemic.data.scoring import (
    Errors,
    accuracy_interval,
    chance_accuracy,
    count_errors,
    pair_up,
    pooled,
    spoken,
)
from visemic.data.segments import Viseme
from visemic.data.track import Track
from visemic.recognisers.confidence import calibration_error, judge

CLOSURE_SECONDS = 0.04
CLOSED = MPEG4.index("PP")


@dataclass(frozen=True)
class ClipScore:
    """One clip's track beside its reference."""

    name: str
    track: Track
    reference: Labels
    seen: bool
    """The model was trained on this clip."""
    timed: bool = True
    """The reference has real times. Without them it is only the lexicon's pronunciation."""

    @cached_property
    def visemes(self) -> tuple[list[Viseme], list[Viseme]]:
        """Those of the reference and of the track. In a doubted stretch, both are taken as silence."""
        doubts = np.reshape(self.reference.doubts, (-1, 2))

        def trusted(viseme: Viseme) -> Viseme:
            middle = (viseme.start + viseme.end) / 2
            doubted = ((doubts[:, 0] <= middle) & (middle < doubts[:, 1])).any()
            return replace(viseme, id=SILENCE) if doubted else viseme

        said, read = self.reference.visemes, self.track.visemes
        return (
            (list(map(trusted, said)), list(map(trusted, read))) if len(doubts) else (list(said), list(read))
        )

    @property
    def said(self) -> list[int]:
        """The id of each viseme and pause of the reference."""
        return [viseme.id for viseme in self.visemes[0]]

    @property
    def strings(self) -> tuple[list[int], list[int]]:
        """The viseme ids that were said and that were read, as they are scored."""
        return spoken(self.said), spoken(viseme.id for viseme in self.visemes[1])

    @property
    def errors(self) -> Errors:
        """The edits between the two strings."""
        return count_errors(*self.strings)

    @property
    def word_errors(self) -> Errors:
        """The edits between the words that were said and that were read."""
        return count_errors(self.reference.words, [word.word for word in self.track.words])

    def boundary_errors(self) -> list[float]:
        """In seconds, at both ends of each viseme that was read rightly."""
        truth, read = map(merged, self.visemes)
        pairs = [(truth[i], read[j]) for i, j in pair_up(*self.strings) if i is not None and j is not None]
        return [abs(gap) for a, b in pairs if a.id == b.id for gap in (a.start - b.start, a.end - b.end)]


@dataclass(frozen=True)
class Evaluation:
    """Every figure is over `clips`. The model's own training clips stand apart, in `seen`."""

    names: tuple[str, ...]
    """Of the visemes, by id."""
    clips: tuple[ClipScore, ...]
    seen: tuple[ClipScore, ...] = ()
    with_words: bool = False
    """A grammar was used, so the figures are not free ones."""
    skipped: tuple[str, ...] = ()
    """One line for each clip that could not be decoded or whose labels could not be used."""

    @property
    def errors(self) -> Errors:
        """The edits over all clips."""
        return pooled(clip.errors for clip in self.clips)

    @property
    def accuracy(self) -> float:
        """(N − S − D − I) / N over all clips."""
        return self.errors.accuracy

    @property
    def interval(self) -> tuple[float, float]:
        """The accuracy's 95% interval, from resampling clips."""
        return accuracy_interval([clip.errors for clip in self.clips])

    @property
    def chance(self) -> float | None:
        """The accuracy of equally long strings from the other clips' output. One clip alone has none."""
        return chance_accuracy([clip.strings for clip in self.clips])

    @property
    def closures(self) -> tuple[float | None, float | None]:
        """The precision and the recall of the lip closures that are shown."""
        timed = [(merged(clip.visemes[0]), clip.visemes[1]) for clip in self.clips if clip.timed]
        shown = [met for said, read in timed for met in closures_met(read, said)]
        wanted = [met for said, read in timed for met in closures_met(said, read)]
        return float(np.mean(shown)) if shown else None, float(np.mean(wanted)) if wanted else None

    @property
    def verdicts(self) -> tuple[Floats, Flags]:
        """The confidence of each viseme that was read, and whether it is right."""
        judged = [pair for clip in self.clips for pair in judge(clip.visemes[1], clip.said)]
        return np.array([viseme.confidence for viseme, _ in judged]), np.array(
            [right for _, right in judged], bool
        )

    @property
    def word_error(self) -> float:
        """The share of words that were substituted, deleted or inserted."""
        return 1 - pooled(clip.word_errors for clip in self.clips).accuracy

    @property
    def boundary_error_seconds(self) -> float | None:
        """The median."""
        errors = [error for clip in self.clips if clip.timed for error in clip.boundary_errors()]
        return float(np.median(errors)) if errors else None

    @property
    def calibration_error(self) -> float | None:
        """The mean gap between the visemes' confidence and how often they are right."""
        confidences, right = self.verdicts
        return calibration_error(confidences, right) if len(right) else None

    @property
    def confusion(self) -> Ints:
        """(said, read) counts. Silence is never scored, so row 0 holds insertions and column 0 deletions."""
        counts = np.zeros((len(self.names), len(self.names)), int)
        for said, read in (clip.strings for clip in self.clips):
            for i, j in pair_up(said, read):
                counts[SILENCE if i is None else said[i], SILENCE if j is None else read[j]] += 1
        return counts

    def figures(self) -> dict[str, Any]:
        """Every figure, as JSON values."""
        figures: dict[str, Any] = {"clips": len(self.clips), "skipped": self.skipped}
        if self.clips:
            figures |= {"accuracy": self.accuracy, "interval": self.interval, **self.errors._asdict()}
            figures["chance"] = self.chance
            figures["closure_precision"], figures["closure_recall"] = self.closures
            figures |= {"boundary_error_seconds": self.boundary_error_seconds}
            figures |= {"calibration_error": self.calibration_error}
            figures |= {"word_error": self.word_error} if self.with_words else {}
            figures |= {"visemes": self.names, "confusion": self.confusion.tolist()}
        if self.seen:
            accuracy = pooled(clip.errors for clip in self.seen).accuracy
            figures["training_clips"] = {"clips": len(self.seen), "accuracy": accuracy}
        return figures

    def summary(self) -> str:
        """The main figures, as lines of text."""
        figures, lines = self.figures(), []
        if self.clips:
            (low, high), errors = figures["interval"], self.errors
            if self.with_words:
                kind = "Viseme accuracy under the grammar"
            elif any(clip.track.words for clip in self.clips):
                kind = "Viseme accuracy"
            else:
                kind = "Free viseme accuracy"
            lines += [
                f"{kind}: {errors.accuracy:.1%} (95% interval {low:.1%} to {high:.1%})"
                f" on {len(self.clips)} clips",
                "N {}, substitutions {}, deletions {}, insertions {}".format(*errors),
            ]
            if figures["chance"] is not None:
                lines[0] += f"; chance is {figures['chance']:.1%}"
            if figures["closure_recall"] is not None:
                precision, recall = figures["closure_precision"] or 0, figures["closure_recall"]
                lines.append(f"Lip closures: precision {precision:.1%}, recall {recall:.1%}")
            if self.with_words:
                rejected = sum(clip.track.rejected for clip in self.clips)
                lines.append(f"Word error: {self.word_error:.1%}, with {rejected} clips rejected")
            if (seconds := figures["boundary_error_seconds"]) is not None:
                lines.append(f"Median boundary error: {1000 * seconds:.0f} ms")
            if figures["calibration_error"] is not None:
                lines.append(f"Expected calibration error: {figures['calibration_error']:.3f}")
        if self.seen:
            accuracy = figures["training_clips"]["accuracy"]
            lines.append(f"Apart: {accuracy:.1%} on {len(self.seen)} clips that the model was trained on")
        return "\n".join(lines or ["No clip has labels to score against."])

    def confusion_table(self) -> str:
        """The confusion matrix, as text."""
        rows = [["said\\read", "del", *self.names[1:]]]
        rows += [
            [name, *map(str, row)] for name, row in zip(("ins", *self.names[1:]), self.confusion, strict=True)
        ]
        return "\n".join(row[0].ljust(9) + "".join(cell.rjust(5) for cell in row[1:]) for row in rows)


def merged(visemes: Sequence[Viseme]) -> list[Viseme]:
    """Join adjacent repeats and drop silence, as scoring does, but keep the times."""
    runs = [list(run) for key, run in groupby(visemes, lambda viseme: viseme.id) if key != SILENCE]
    return [Viseme(run[0].start, run[-1].end, run[0].id, run[0].name) for run in runs]


def closures_met(reference: Sequence[Viseme], read: Sequence[Viseme]) -> list[bool]:
    """For each p, b and m, whether the lips are shown closed during it or within CLOSURE_SECONDS of it."""
    shown = [viseme for viseme in read if viseme.id == CLOSED]
    return [
        any(
            round(max(viseme.start - said.end, said.start - viseme.end), 6) <= CLOSURE_SECONDS
            for viseme in shown
        )
        for said in reference
        if said.id == CLOSED
    ]
