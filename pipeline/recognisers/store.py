"""Loading a model file of any release. `Model.save` writes today's format."""

from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from visemic.data.errors import InputError
from visemic.data.files.archive import Arrays, flatten, read_archive, rebuild, write_archive
from visemic.data.files.disk import File, identity_of, remembered_hash
from visemic.data.files.migrations import Migration, Tree, migrate

if TYPE_CHECKING:
    from visemic.recognisers.encoder import Encoder
    from visemic.recognisers.model import Model


def _name_kind_and_front_end(header: Tree) -> Tree:
    """Format 1 had one kind of model for each medium, and one front end for each kind."""
    kind, front_end = {"video": ("lips", "descriptors-1"), "audio": ("speech", "mfcc-1")}[header["medium"]]
    model = header["model"] | {"front_end": front_end}
    model["most_word_hypotheses"] = 2 * model["pruning"]["most"]
    model["calibration"] |= {"viseme_intercepts": [], "clarity_power": 1.0, "sentences": None}
    if kind == "lips":
        model |= {"encoder": None, "word_state_scores": None}
    if projection := model.get("projection"):
        projection["short_context"] = projection.pop("glance")
        projection["least_speech"] = 0.0
        projection["short_context_share"] = projection.pop("glance_share")
    return {"kind": kind, "model": model}


MIGRATIONS: tuple[Migration, ...] = (_name_kind_and_front_end,)


def load_model(path: str | PathLike[str]) -> Model:
    """Read a model file. A process reads each one once."""
    return _read(identity_of(_existing(Path(path))), Path(path))


def save_encoder(encoder: Encoder, path: Path) -> None:
    """Write an encoder alone. Only the one that comes with visemic is stored so."""
    arrays: Arrays = {}
    write_archive(path, flatten(encoder, arrays), arrays)


def load_encoder(path: Path) -> Encoder:
    """Read what `save_encoder` wrote."""
    from visemic.recognisers.encoder import Encoder

    return rebuild(Encoder, *read_archive(path))


def as_model(model: File | Model) -> Model:
    """Load the model if it is still a file."""
    return load_model(model) if isinstance(model, str | PathLike) else model


def model_key(model: Path | Model) -> str:
    """Identify a model for a cache key, without loading it."""
    return remembered_hash(_existing(model)) if isinstance(model, Path) else model.key


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise InputError(path, "no such model file")
    return path


@lru_cache(maxsize=4)
def _read(_identity: object, path: Path) -> Model:
    header, arrays = read_archive(path)
    try:
        header = migrate(header, header.get("format"), MIGRATIONS, path, "model")
        kind, front_end = _class_of(header["kind"]), header["model"]["front_end"]
        if kind is None or front_end not in kind.front_ends:
            raise InputError(path, f"needs a later release ({header['kind']}, {front_end}); upgrade visemic")
        model = rebuild(kind, header["model"], arrays)
        model.check()
    except (KeyError, ValueError, TypeError, IndexError, AttributeError) as error:
        raise InputError(path, f"is a damaged model: {error}") from error
    return model


def _class_of(kind: str) -> type[Model] | None:
    """Each is imported when it is needed, so that reading sound does not wait for OpenCV."""
    if kind == "lips":
        from visemic.recognisers.lips import LipModel

        return LipModel
    if kind == "phrases":
        from visemic.recognisers.phrases import PhraseModel

        return PhraseModel
    if kind == "speech":
        from visemic.recognisers.speech import SpeechModel

        return SpeechModel
    if kind == "phonemes":
        from visemic.recognisers.phonemes import PhonemeModel

        return PhonemeModel
    return None
