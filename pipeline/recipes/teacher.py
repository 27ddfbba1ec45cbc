"""Labels for the bundled lip model: phonemes from pocketsphinx, and what wav2vec 2.0 hears in each frame.

A linear probe, fitted where there are transcripts, turns the teacher's features into phoneme posteriors.
Those label the clips that have no transcript, and soften the labels of the rest.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from visemic.data.arrays import Floats
from visemic.data.corpus import Clip
from visemic.data.labels import Labels
from visemic.data.language.inventory import SILENCE_NAME, bundled_inventory
from visemic.experiments.references import lenient_phones
from visemic.labelling.alignment import sound_of, timed_labels
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.stages.resample import FRAME_RATE_HZ
from visemic.stages.sphinx import RATE_HZ
from visemic.training.lips.corpus import LabelledClip
from visemic.training.lips.encoder import TEACHER_FEATURES
from visemic.training.torch_networks import mixed_precision

TEACHER = "facebook/wav2vec2-base-960h"
_LAYERS = (4, 8)
_PIECE_SAMPLES = 20 * RATE_HZ
_PROBE_COMPONENTS = 400
_SOFTENING = 0.5
_PHONEMES = (SILENCE_NAME, *bundled_inventory().phonemes)
_VISEME_OF = np.eye(len(bundled_inventory()))[list(bundled_inventory().ids_of(_PHONEMES))]


def label_leniently(clip: Clip, cache: Cache) -> Labels:
    """Time the clip's transcript. If that cannot be done, its labels are left for the teacher to fill."""
    labels, phones = clip.labels(), lenient_phones(clip, cache)
    return timed_labels(labels, phones, clip.lexicon) if labels and phones else Labels(clip.path, ())


def with_phonemes(clips: Sequence[LabelledClip], folder: Path, cache: Cache) -> list[LabelledClip]:
    """Give each clip its aligned phonemes as its teaching, and no features."""
    taught = []
    for labelled in clips:
        posteriors = _aligned(labelled, cache)
        if posteriors.any():
            taught.append(
                _taught(labelled, posteriors, np.zeros((len(posteriors), TEACHER_FEATURES)), folder)
            )
    return taught


def with_teacher(clips: Sequence[LabelledClip], folder: Path, cache: Cache) -> list[LabelledClip]:
    """Give each clip the teacher's features and posteriors, and visemes if it had none."""
    from sklearn.decomposition import PCA
    from sklearn.linear_model import LogisticRegression

    aligned = [_aligned(labelled, cache) for labelled in clips]
    heard = _hear_all(clips, [len(frames) for frames in aligned], folder)
    scaled = (heard - heard.mean(axis=0)) / heard.std(axis=0)
    components = PCA(_PROBE_COMPONENTS, svd_solver="covariance_eigh").fit_transform(scaled)
    components /= np.sqrt(components.std(axis=0))
    components /= components[:, :TEACHER_FEATURES].std()
    context = np.hstack([np.roll(components, shift, axis=0) for shift in (1, 0, -1)])
    truth = np.vstack(aligned)
    known = truth.any(axis=1)
    probe = LogisticRegression(C=0.003, max_iter=60, tol=1e-3).fit(
        context[known], truth[known].argmax(axis=1)
    )
    guessed = np.zeros_like(truth)
    guessed[:, probe.classes_] = probe.predict_proba(context)
    posteriors = np.where(known[:, None], truth + _SOFTENING * (guessed - truth), guessed)
    edges = np.cumsum([len(frames) for frames in aligned])[:-1]
    parts = zip(
        clips, np.split(posteriors, edges), np.split(components[:, :TEACHER_FEATURES], edges), strict=True
    )
    return [_taught(*part, folder) for part in parts]


def _aligned(labelled: LabelledClip, cache: Cache) -> Floats:
    """(frames, phonemes) each one's share of the frame. All are 0 where there is no alignment."""
    hundredths = np.zeros((2 * round(labelled.duration * FRAME_RATE_HZ), len(_PHONEMES)), np.float32)
    for phone in lenient_phones(labelled.clip, cache):
        hundredths[round(100 * phone.start) : round(100 * phone.end), _PHONEMES.index(phone.phoneme)] = 1
    return (hundredths[::2] + hundredths[1::2]) / 2


def _taught(labelled: LabelledClip, posteriors: Floats, features: Floats, folder: Path) -> LabelledClip:
    folder.mkdir(parents=True, exist_ok=True)
    np.save(path := folder / f"{labelled.key}.npy", np.hstack([posteriors, features]).astype(np.float16))
    if not labelled.labels.visemes:
        ids = uniform_filter1d(posteriors @ _VISEME_OF, 3, axis=0).argmax(axis=1)
        starts = np.flatnonzero(np.diff(ids, prepend=-1))
        edges = (np.append(starts, len(ids)) / FRAME_RATE_HZ).tolist()
        labelled = labelled.with_visemes(zip(edges, edges[1:], ids[starts].tolist(), strict=False))
    return replace(labelled, teaching=path)


def _hear_all(clips: Sequence[LabelledClip], lengths: Sequence[int], folder: Path) -> Floats:
    """(frames, features) of all the clips, each with most of its own mean taken out."""
    folder.mkdir(parents=True, exist_ok=True)
    teacher, parts = None, []
    for labelled, length in zip(clips, lengths, strict=True):
        path = folder / f"{labelled.key}.heard.npy"
        if not path.exists():
            teacher = teacher or _load_teacher()
            np.save(path, _hear(teacher, labelled.clip.path))
        frames = np.load(path).astype(np.float32)
        frames -= 0.7 * min(len(frames) / (3 * FRAME_RATE_HZ), 1) * frames.mean(axis=0)
        parts.append(frames[np.minimum(np.arange(length), len(frames) - 1)])
    return np.vstack(parts)


def _load_teacher() -> Any:
    from transformers import Wav2Vec2Model

    teacher = Wav2Vec2Model.from_pretrained(TEACHER).eval()
    teacher.encoder.layers = teacher.encoder.layers[: max(_LAYERS) + 1]
    return teacher


def _hear(teacher: Any, path: Path) -> Floats:
    """The margins centre each of its frames on one of ours."""
    import torch

    sound = sound_of(Recording(path))
    sound, pieces = np.pad((sound - sound.mean()) / sound.std(), (40, 360)), []
    for first in range(0, len(sound) - 400, _PIECE_SAMPLES):
        samples = torch.tensor(sound[first : first + _PIECE_SAMPLES + 80])[None]
        with torch.no_grad(), mixed_precision():
            layers = teacher(samples, output_hidden_states=True).hidden_states
        pieces.append(torch.cat([layers[depth][0] for depth in _LAYERS], dim=1).float().numpy())
    return np.vstack(pieces).astype(np.float16)
