"""Describing a model, and checking a corpus before a long run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from visemic.data.corpus import Clip, Corpus
from visemic.data.errors import InputError
from visemic.data.language.inventory import SILENCE
from visemic.data.language.pronounce import pronunciations_of

FEW_SAMPLES = 20
"""A viseme with fewer examples than this is learned poorly."""
_MOST_LISTED = 10


def model_facts(path: Path) -> dict[str, Any]:
    """What `info` says of a model, as JSON values."""
    from visemic.recognisers.model import FORMAT
    from visemic.recognisers.store import load_model

    model = load_model(path)
    return {
        "model": str(path),
        "format": FORMAT,
        "megabytes": round(path.stat().st_size / 1e6, 2),
        "reads": model.medium,
        "recipe": model.card.recipe,
        "frames_a_second": model.frame_rate_hz,
        "visemes": list(model.inventory.names),
        "tied_states": int(model.hmms.tying.max()) + 1,
        "most_members": model.hmms.weights.shape[1],
        "training_clips": len(model.card.clip_hashes),
        "training_talkers": model.card.talkers,
        "training_minutes": round(model.card.seconds / 60, 1),
        "card": model.card.description,
    }


def describe_model(facts: dict[str, Any]) -> str:
    """Lay out `model_facts` as text."""
    rows = {key: " ".join(value) if isinstance(value, list) else value for key, value in facts.items()}
    card = rows.pop("card")
    return "\n".join(
        [*(f"{key.replace('_', ' ').capitalize():18}{value}" for key, value in rows.items()), "", card]
    )


@dataclass
class Survey:
    """What the headers and labels of a corpus show. No picture or sound is decoded."""

    corpus: str
    clips: int
    talkers: dict[str, int]
    seconds: float = 0.0
    with_picture: int = 0
    with_sound: int = 0
    timed_labels: int = 0
    transcripts: int = 0
    unlabelled: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    unknown_words: dict[str, list[str]] = field(default_factory=dict)
    """The clips in which each stands."""
    lexicon: str = ""
    samples: dict[str, int] = field(default_factory=dict)
    """Of each viseme. A transcript counts by its words' first pronunciations."""

    @property
    def faultless(self) -> bool:
        """Whether every clip and every word can be used."""
        return not (self.faults or self.unknown_words)

    def describe(self) -> str:
        """Lay out the survey as text."""
        few = [name for name, count in self.samples.items() if count < FEW_SAMPLES]
        words = [f"{word} ({len(clips)}×, first in {clips[0]})" for word, clips in self.unknown_words.items()]
        lines = [
            f"Corpus   {self.corpus}",
            f"Clips    {self.clips}, {self.seconds / 60:.1f} min: "
            f"{self.with_picture} with a picture, {self.with_sound} with sound",
            f"Talkers  {len(self.talkers)}, the largest with {max(self.talkers.values())} clips",
            f"Labels   {self.timed_labels} timed, {self.transcripts} transcripts, "
            f"{len(self.unlabelled)} missing",
            "Samples  " + ", ".join(f"{name} {count}" for name, count in self.samples.items()),
            *([f"Visemes with fewer than {FEW_SAMPLES} labelled samples: {' '.join(few)}"] if few else []),
            *_listed("Without labels (video with sound is labelled from it)", self.unlabelled),
            *_listed(f"Not in the dictionary; add to {self.lexicon}", words),
            *_listed("Cannot be used", self.faults),
        ]
        return "\n".join(lines)


def _listed(heading: str, items: Sequence[str]) -> Iterator[str]:
    if items:
        yield f"{heading}:"
        yield from (f"  {item}" for item in items[:_MOST_LISTED])
    if len(items) > _MOST_LISTED:
        yield f"  and {len(items) - _MOST_LISTED} more, which --json lists"


def survey_corpus(corpus: Corpus) -> Survey:
    """Count and check a corpus from its headers and labels."""
    from tqdm import tqdm

    talkers = dict(Counter(clip.talker for clip in corpus.clips))
    survey = Survey(str(corpus.root), len(corpus.clips), talkers, lexicon=str(corpus.clips[0].lexicon_path))
    samples: Counter[int] = Counter()
    for clip in tqdm(corpus.clips, "Checking", leave=False, disable=None, unit="clip"):
        try:
            _add_media(survey, clip.path)
            samples.update(_add_labels(survey, clip))
        except InputError as error:
            survey.faults.append(str(error))
    names = corpus.lexicon.inventory.names
    in_use = {names.index(name) for name in corpus.lexicon.inventory.phonemes.values()} | set(samples)
    survey.samples = {names[id]: samples[id] for id in sorted(in_use - {SILENCE})}
    survey.seconds = round(survey.seconds, 2)
    return survey


def _add_media(survey: Survey, path: Path) -> None:
    from visemic.stages.media import open_media, picture_stream, seconds_of

    with open_media(path) as container:
        survey.seconds += seconds_of(container)
        survey.with_picture += picture_stream(container) is not None
        survey.with_sound += bool(container.streams.audio)


def _add_labels(survey: Survey, clip: Clip) -> list[int]:
    """Returns the visemes that training would get from the clip."""
    labels = clip.labels()
    if labels is None:
        survey.unlabelled.append(clip.name)
        return []
    if labels.visemes:
        survey.timed_labels += 1
        return [viseme.id for viseme in labels.visemes]
    survey.transcripts += 1
    pronunciations = {word: pronunciations_of(word, clip.lexicon) for word in labels.words}
    unknown = [word for word in pronunciations if not clip.lexicon.pronunciations(word)]
    for word in unknown:
        survey.unknown_words.setdefault(word, []).append(clip.name)
    if not all(pronunciations.values()):
        return []
    phonemes = [phoneme for word in labels.words for phoneme in pronunciations[word][0]]
    return list(clip.lexicon.inventory.ids_of(phonemes))
