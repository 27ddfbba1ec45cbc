"""Checking a phrasebook against its own takes: how well it reads, and what might be recorded again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Floats
from visemic.recognisers.phrasebook import Entry, Phrasebook

_FOLDS = 5
_ALIKE = 1.2
"""Two phrases look alike if their takes are no further apart than this many times the person's spread."""
_ODD = 1.6
"""A take that is this many times the spread from the others of its phrase seems wrong."""
_CLEARLY_NEARER = 0.85
"""So does one whose distance to another phrase is under this share of that to its own."""
_MOST_LISTED = 10


class OddTake(NamedTuple):
    """A take that seems wrong."""

    name: str
    text: str
    resembles: str | None
    """The other phrase that it looks like, if there is one."""

    def describe(self) -> str:
        """Say what is odd about it."""
        if self.resembles is None:
            return f'unlike the other takes of "{self.text}"'
        return f'more like "{self.resembles}"'


@dataclass(frozen=True)
class Review:
    """What a person should know of their phrases before they rely on them."""

    phrases: int
    takes: int
    typed: tuple[str, ...]
    held_out: int
    """How many takes were read by a phrasebook that lacked them. A phrase's only take cannot be."""
    right: int
    alike: tuple[tuple[str, str], ...]
    """The closest pair comes first."""
    odd: tuple[OddTake, ...]

    def summary(self) -> str:
        """Lay it out as text."""
        accuracy = "unknown until a phrase has two takes"
        if self.held_out:
            accuracy = f"{self.right / self.held_out:.0%} ({self.right} of {self.held_out} takes)"
        lines = [f"Phrases: {self.phrases}", f"Takes: {self.takes}", f"Held-out accuracy: {accuracy}"]
        lines += _listed("Typed only, which a take would improve", self.typed)
        lines += _listed("These look alike; reword one", [f'"{a}" and "{b}"' for a, b in self.alike])
        lines += _listed("These takes seem wrong", [f"{take.name}: {take.describe()}" for take in self.odd])
        return "\n".join(lines)


def _listed(heading: str, items: Sequence[str]) -> list[str]:
    lines = [f"{heading}:", *(f"  {item}" for item in items[:_MOST_LISTED])] if items else []
    if len(items) > _MOST_LISTED:
        lines.append(f"  and {len(items) - _MOST_LISTED} more")
    return lines


def review_phrasebook(phrasebook: Phrasebook) -> Review:
    """Read each take with the others, and compare the phrases with each other."""
    entries, trials = phrasebook.entries, list(_held_out(phrasebook))
    odd = []
    for name, place, distances in trials:
        own, nearest = distances[place], int(distances.argmin())
        if distances[nearest] < _CLEARLY_NEARER * own:
            odd.append(OddTake(name, entries[place].text, entries[nearest].text))
        elif own > _ODD * phrasebook.spread:
            odd.append(OddTake(name, entries[place].text, None))
    return Review(
        phrases=len(entries),
        takes=sum(len(entry.takes) for entry in entries),
        typed=tuple(entry.text for entry in entries if not entry.takes),
        held_out=len(trials),
        right=sum(int(distances.argmin()) == place for _, place, distances in trials),
        alike=_alike(phrasebook),
        odd=tuple(sorted(odd, key=lambda take: take.name)),
    )


def _held_out(phrasebook: Phrasebook) -> Iterator[tuple[str, int, Floats]]:
    """Each take's name, the place of its phrase, and its distances in a phrasebook that lacks it."""
    for fold in range(_FOLDS):
        kept, held_out = [], []
        for place, entry in enumerate(phrasebook.entries):
            chosen = range(fold, len(entry.takes), _FOLDS) if len(entry.takes) > 1 else ()
            held_out += [(place, entry.takes[number]) for number in chosen]
            takes = tuple(take for number, take in enumerate(entry.takes) if number not in chosen)
            kept.append(replace(entry, takes=takes))
        rest = replace(phrasebook, entries=tuple(kept))
        for place, take in held_out:
            yield take.name, place, rest.distances(take.features)


def _alike(phrasebook: Phrasebook) -> tuple[tuple[str, str], ...]:
    entries = phrasebook.entries
    apart = np.array([_distances_from(phrasebook, entry) for entry in entries])
    pairs = []
    for (i, one), (j, other) in combinations(enumerate(entries), 2):
        distance = 0.0 if one.visemes and one.visemes == other.visemes else apart[i, j]
        if distance <= _ALIKE * phrasebook.spread:
            pairs.append((distance, one.text, other.text))
    return tuple((one, other) for _, one, other in sorted(pairs))


def _distances_from(phrasebook: Phrasebook, entry: Entry) -> Floats:
    if not entry.takes:
        return np.full(len(phrasebook.entries), np.inf)
    return np.mean([phrasebook.distances(take.features) for take in entry.takes], axis=0)
