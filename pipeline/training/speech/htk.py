"""HTK's text model files: reading phoneme models from them, and writing ours."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.errors import InputError
from visemic.data.files.text import line_at, read_text
from visemic.data.language.inventory import SILENCE
from visemic.models.embedded import GaussianHmms
from visemic.models.mixtures import Mixtures
from visemic.models.tying import STATES
from visemic.stages.mfcc import FEATURES

_TOKEN = re.compile(r'<[^<>\s]+>|~[a-z]|"(?:\\.|[^"\\\n])*"|[^\s<]+|<')
_KIND = re.compile(r"<MFCC((?:_[A-Z0])+)>")
_OPTIONS = ("<NULLD>", "<DIAGC>")
_MOST_NUMBERS = 10_000


class HtkModel(NamedTuple):
    """One model of an HTK file."""

    states: list[Mixtures]
    """Each holds one emitting state."""
    transitions: Floats
    """With a row and a column for the entry and exit states too."""


def read_htk(path: Path) -> dict[str, HtkModel]:
    """The models of a master macro file, by name. They must be diagonal, with one stream of 39 MFCCs."""
    return _Reader(path).models()


def as_hmms(models: Sequence[HtkModel]) -> GaussianHmms:
    """Single Gaussians from 3-state models. A skip counts as a move to the next state."""
    states = [state.collapsed() for model in models for state in model.states]
    means, variances = (
        np.concatenate([getattr(s, name)[:, 0] for s in states]) for name in ("means", "variances")
    )
    stays = np.array([model.transitions.diagonal()[1:-1] for model in models])
    return GaussianHmms(Mixtures.single(means, variances), stays.clip(0.01, 0.99))


def render_htk(hmms: GaussianHmms, names: Sequence[str]) -> str:
    """Context-dependent models are written as left-symbol+right, sharing their tied states as macros."""
    lines = ["~o", f"<STREAMINFO> 1 {FEATURES}", f"<VECSIZE> {FEATURES}<NULLD><MFCC_E_D_A_Z><DIAGC>"]
    for symbol, stays in enumerate(hmms.stays):
        matrix = np.diag([0, *stays, 0]) + np.diag([1, *(1 - stays)], 1)
        lines += [f'~t "T_{symbol}"', f"<TRANSP> {len(matrix)}", *map(_numbers, matrix)]
    for state in range(len(hmms.mixtures)):
        lines += [f'~s "S_{state}"', *_state_lines(hmms.mixtures, state)]
    for name, symbol, states in _named(hmms, names):
        escaped = re.sub(r'["\\]', r"\\\g<0>", name)
        lines += [f'~h "{escaped}"', "<BEGINHMM>", f"<NUMSTATES> {STATES + 2}"]
        lines += [f'<STATE> {place}\n~s "S_{state}"' for place, state in enumerate(states, start=2)]
        lines += [f'~t "T_{symbol}"', "<ENDHMM>"]
    return "\n".join(lines) + "\n"


def _named(hmms: GaussianHmms, names: Sequence[str]) -> Iterator[tuple[str, int, Sequence[int]]]:
    for symbol, name in enumerate(names):
        if hmms.tying is None or symbol == SILENCE:
            yield name, symbol, range(STATES * symbol, STATES * (symbol + 1))
            continue
        for left, right in product(range(len(names)), repeat=2):
            yield f"{names[left]}-{name}+{names[right]}", symbol, hmms.tying[symbol, left, right].tolist()


def _state_lines(mixtures: Mixtures, state: int) -> Iterator[str]:
    used = np.flatnonzero(mixtures.weights[state])
    if len(used) > 1:
        yield f"<NUMMIXES> {len(used)}"
    for number, gaussian in enumerate(used, start=1):
        if len(used) > 1:
            yield f"<MIXTURE> {number} {mixtures.weights[state, gaussian]:e}"
        variances = mixtures.variances[state, gaussian]
        yield f"<MEAN> {FEATURES}\n{_numbers(mixtures.means[state, gaussian])}"
        yield f"<VARIANCE> {FEATURES}\n{_numbers(variances)}"
        yield f"<GCONST> {np.log(2 * np.pi * variances).sum():e}"


def _numbers(values: Floats) -> str:
    return "".join(f" {value:e}" for value in values)


class _Reader:
    """Recursive descent. Any part may be written in place, or named by a macro that came before."""

    def __init__(self, path: Path) -> None:
        self._path, self._text = path, read_text(path)
        self._tokens = _TOKEN.finditer(self._text)
        self._macros: dict[tuple[str, str], Any] = {}
        self._parts: dict[str, Callable[[], Any]] = {
            "~h": self._model,
            "~s": self._state,
            "~m": self._gaussian,
            "~u": lambda: self._vector("<MEAN>"),
            "~v": lambda: self._vector("<VARIANCE>"),
            "~t": self._transitions,
        }
        self._ahead, self._place, self._ahead_place = "", 0, 0
        self._take()

    def models(self) -> dict[str, HtkModel]:
        while self._ahead:
            if (kind := self._take()) == "~o":
                self._options()
            elif kind in self._parts:
                name = self._name()
                self._macros[kind, name] = self._parts[kind]()
            else:
                raise self._fault(f'expected a macro such as ~h, got "{kind[:30]}"')
        return {name: model for (kind, name), model in self._macros.items() if kind == "~h"}

    def _fault(self, cause: str) -> InputError:
        return InputError(self._path, cause, line_at(self._text, self._place))

    def _take(self) -> str:
        token, self._place, found = self._ahead, self._ahead_place, next(self._tokens, None)
        self._ahead, self._ahead_place = (found[0], found.start()) if found else ("", self._place)
        self._ahead = self._ahead.upper() if self._ahead.startswith("<") else self._ahead
        return token

    def _has(self, keyword: str) -> bool:
        return self._ahead == keyword and bool(self._take())

    def _expect(self, keyword: str) -> None:
        if (token := self._take()) != keyword:
            raise self._fault(f'expected {keyword}, got "{token[:30]}"' if token else "the file breaks off")

    def _name(self) -> str:
        """HTK writes the bytes of other alphabets as octal escapes."""
        written = self._take().removeprefix('"').removesuffix('"').encode()
        name = re.sub(rb"\\([0-3][0-7]{2})|\\(.)", lambda m: m[2] or bytes([int(m[1], 8)]), written)
        return name.decode(errors="replace")

    def _floats(self, count: int) -> Floats:
        try:
            values = np.array([float(self._take()) for _ in range(count)])
        except ValueError:
            raise self._fault("expected a number") from None
        if not (np.abs(values) < 1e15).all():
            raise self._fault("a number is out of range")
        return values

    def _count(self, keyword: str | None = None) -> int:
        if keyword:
            self._expect(keyword)
        if (count := self._floats(1)[0]) not in range(1, _MOST_NUMBERS):
            raise self._fault(f"got a count of {count:g}; wanted 1 to {_MOST_NUMBERS - 1}")
        return int(count)

    def _part(self, kind: str) -> Any:
        if not self._has(kind):
            return self._parts[kind]()
        if (key := (kind, self._name())) not in self._macros:
            raise self._fault(f'{kind} "{key[1]}" is not defined above; put the macros in the same file')
        return self._macros[key]

    def _options(self) -> None:
        while self._ahead.startswith("<") and self._ahead != "<NUMSTATES>":
            kind = _KIND.fullmatch(option := self._take())
            if option == "<STREAMINFO>" and self._count() != 1:
                raise self._fault("has several streams; wanted one")
            if option in ("<STREAMINFO>", "<VECSIZE>"):
                self._count()
            elif option == "<HMMSETID>":
                self._take()
            elif option not in _OPTIONS and not (kind and "_D" in kind[1] and "_A" in kind[1]):
                raise self._fault(
                    f"{option} is not supported; wanted <DIAGC> models of <MFCC_E_D_A_Z> or the like"
                )

    def _model(self) -> HtkModel:
        self._expect("<BEGINHMM>")
        self._options()
        states = []
        for place in range(2, self._count("<NUMSTATES>")):
            if self._count("<STATE>") != place:
                raise self._fault(f"expected state {place}")
            states.append(self._part("~s"))
        if len(transitions := self._part("~t")) != len(states) + 2:
            raise self._fault(f"got transitions for {len(transitions)} states; wanted {len(states) + 2}")
        self._expect("<ENDHMM>")
        return HtkModel(states, transitions)

    def _state(self) -> Mixtures:
        if self._has("<NUMMIXES>"):
            self._count()
        parts = [] if self._ahead == "<MIXTURE>" else [(1.0, *self._part("~m"))]
        while self._has("<MIXTURE>"):
            parts.append((self._floats(2)[1], *self._part("~m")))
        weights, means, variances = (np.array([column]) for column in zip(*parts, strict=True))
        if weights.min() < 0 or weights.sum() <= 0:
            raise self._fault("a state's mixture weights are not positive")
        return Mixtures(weights / weights.sum(), means, variances)

    def _gaussian(self) -> tuple[Floats, Floats]:
        means, variances = self._part("~u"), self._part("~v")
        if variances.min() < 1e-15:
            raise self._fault("a variance is not positive")
        if self._has("<GCONST>"):
            self._floats(1)
        return means, variances

    def _vector(self, keyword: str) -> Floats:
        if (size := self._count(keyword)) != FEATURES:
            raise self._fault(f"got {size} features; wanted {FEATURES}")
        return self._floats(size)

    def _transitions(self) -> Floats:
        size = self._count("<TRANSP>")
        return self._floats(size * size).reshape(size, size)
