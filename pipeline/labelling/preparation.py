"""From a folder of raw footage to a manifest of cuts. No recording is copied."""

import json
import logging
import re
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from visemic.data.corpus import Clip, Corpus, nearest_file
from visemic.data.errors import InputError, UsageError, VisemicError
from visemic.data.files.folders import SOUND_SUFFIXES
from visemic.data.files.protection import Outputs
from visemic.data.manifest import MANIFEST, render_row
from visemic.decoding.request import Request
from visemic.labelling.alignment import align_clip, listen, sounding_seconds
from visemic.labelling.footage import Chosen, choose_cuts
from visemic.runtime.cache import Cache, stage_key
from visemic.runtime.recording import Recording
from visemic.runtime.workers import Workers
from visemic.stages.media import open_media, picture_stream, seconds_of

_SPLITS = ("pretrain", "trainval", "train", "dev", "test", "main", "mp4", "aac")
"""The folders that LRS3 and VoxCeleb2 keep above their talkers."""
_VOXCELEB_TALKER = re.compile(r"id\d{5}")

log = logging.getLogger("visemic")


@dataclass(frozen=True)
class Prepared:
    """What `prepare` kept, and why it dropped the rest."""

    manifest: Path
    cuts: int
    talkers: int
    kept_seconds: float
    dropped_seconds: dict[str, float]

    def summary(self) -> str:
        """As lines of text."""
        total = self.kept_seconds + sum(self.dropped_seconds.values())
        kept = f"Kept {self.kept_seconds / 60:.1f} of {total / 60:.1f} minutes"
        reasons = sorted(self.dropped_seconds.items(), key=lambda reason: -reason[1])
        lines = [f"  {seconds / 60:6.1f} minutes dropped: {reason}" for reason, seconds in reasons]
        return "\n".join(
            [f"{kept}, as {self.cuts} cuts by {self.talkers} talkers, in {self.manifest}", *lines]
        )


def prepare_footage(
    footage: Corpus, output: Path, whisper: str | None, workers: Workers, cache: Cache, outputs: Outputs
) -> Prepared:
    """A recording that cannot be read is logged, and the others go on. The cache lets a killed run resume."""
    if footage.clips[0].cut:
        raise UsageError(f"{footage.root}: is prepared already")
    manifest, filmed = (
        output / MANIFEST,
        any(clip.path.suffix.lower() not in SOUND_SUFFIXES for clip in footage.clips),
    )
    outputs.check(manifest, footage.root)
    work = partial(_cuts_of, cache, whisper, filmed, Request(medium="both", whisper=whisper).key)
    talkers, dropped, kept = Counter[str](), dict[str, float](), 0.0
    with outputs.draft(manifest, footage.root) as draft, draft.open("w") as file:
        for clip, chosen in zip(footage.clips, workers.map(work, footage.clips, "Preparing"), strict=True):
            if isinstance(chosen, UsageError):
                raise chosen
            if isinstance(chosen, VisemicError):
                log.error("Skipped %s", chosen)
                continue
            talker = talker_of(clip.name)
            file.writelines(render_row(row, clip.name, talker, clip.path, output) for row in chosen.rows)
            talkers.update([talker] * len(chosen.rows))
            kept += sum(row["duration"] for row in chosen.rows)
            dropped |= {
                reason: dropped.get(reason, 0) + seconds for reason, seconds in chosen.dropped.items()
            }
        if not talkers:
            why = f" (mostly, {max(dropped, key=dropped.__getitem__)})" if dropped else ""
            raise InputError(footage.root, f"holds nothing to learn from{why}")
    if (table := nearest_file(footage.root, "visemes.tsv")) and table != nearest_file(output, "visemes.tsv"):
        Outputs(force=not (output / table.name).exists() or outputs.force).write(
            output / table.name, table.read_bytes()
        )
    return Prepared(manifest, talkers.total(), len(talkers), kept, dropped)


def talker_of(name: str) -> str:
    """The first folder of a recording's name that is no split of a public corpus. Without one, the name."""
    *folders, file = name.split("/")
    voxceleb = filter(_VOXCELEB_TALKER.fullmatch, folders)
    return next(voxceleb, None) or next((folder for folder in folders if folder not in _SPLITS), file)


def _cuts_of(cache: Cache, whisper: str | None, filmed: bool, models: str, clip: Clip) -> Chosen:
    def compute() -> str:
        with open_media(clip.path) as container:
            seconds, has_picture = seconds_of(container), picture_stream(container) is not None
        if filmed and not has_picture:
            return json.dumps(Chosen([], {"no picture": seconds}))
        if not sounding_seconds(Recording(clip.path)):
            return json.dumps(Chosen([], {"no sound": seconds}))
        labels = align_clip(clip, cache) or listen(clip, cache, whisper)
        for warning in labels.warnings:
            log.warning("%s: %s", clip.path, warning)
        return json.dumps(choose_cuts(clip, labels, cache, filmed=filmed))

    labels = clip.labels()
    script = labels and (labels.path.name, labels.tokens, labels.visemes, labels.doubts)
    key = stage_key(Recording(clip.path).key, "cuts", (models, filmed, script, clip.lexicon))
    return Chosen(*json.loads(cache.remember("cuts", key, compute)))
