"""Time-stamped MPEG-4 visemes from talking-face video or from speech sound.

track = visemic.decode("talk.mp4")
for viseme in track:
    print(viseme.start, viseme.end, viseme.name)
track.save("talk.TextGrid")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from visemic.api import adapt, align, decode, decode_all, enrol, evaluate, prepare, stream, train
    from visemic.data.errors import InputError, UsageError, VisemicError
    from visemic.data.segments import Gap, Reading, Viseme, Word
    from visemic.data.track import Track, load_track
    from visemic.decoding.files import Outcome
    from visemic.decoding.phrases import Phrase
    from visemic.labelling.evaluation import Evaluation
    from visemic.recognisers.model import Model
    from visemic.recognisers.store import load_model

__all__ = [
    "Evaluation",
    "Gap",
    "InputError",
    "Model",
    "Outcome",
    "Phrase",
    "Reading",
    "Track",
    "UsageError",
    "Viseme",
    "VisemicError",
    "Word",
    "adapt",
    "align",
    "decode",
    "decode_all",
    "enrol",
    "evaluate",
    "load_model",
    "load_track",
    "prepare",
    "stream",
    "train",
]

_HOMES = (
    "data.errors",
    "data.segments",
    "data.track",
    "api",
    "recognisers.store",
    "recognisers.model",
    "labelling.evaluation",
    "decoding.phrases",
)


def __getattr__(name: str) -> Any:
    """Names are imported when first used, which keeps `import visemic` and `--help` quick."""
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"visemic.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'visemic' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
