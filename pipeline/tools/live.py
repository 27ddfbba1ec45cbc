"""Printing what a pipe shows while it is still open."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from visemic import api
from visemic.bundled import medium_of
from visemic.recognisers.store import as_model
from visemic.runtime.outputs import print_text

_STREAM_OPTIONS = ("model", "medium", "grammar", "lexicon", "threshold", "face", "stream")
_OTHER_WORDS = ("transcript", "transcripts", "transcribe", "language_model")


def is_live(pipe: Path, formats: Sequence[str], options: dict[str, Any]) -> bool:
    """Whether to print as the pipe is read, given the `options` of `api.decode_all`, and no output file."""
    if any(options[name] for name in _OTHER_WORDS):
        return False
    if not formats:
        return not options["grammar"]
    if [format.lower() for format in formats] != ["text"]:
        return False
    model = options["model"] and as_model(options["model"])
    if not options["grammar"]:
        return hasattr(model, "phrasebook")
    if model:
        return bool(getattr(model, "encoder", None)) and model.medium == "video"
    return (options["medium"] or medium_of(pipe)) == "video"


def print_live(pipe: Path, formats: Sequence[str], options: dict[str, Any]) -> None:
    """Print a line of JSON for each viseme, gap or phrase, or with a format the text of each phrase."""
    for segment in api.stream(pipe, **{name: options[name] for name in _STREAM_OPTIONS}):
        fields = {"viseme" if key == "name" else key: value for key, value in asdict(segment).items()}
        if not formats:
            print_text(json.dumps({key: value for key, value in fields.items() if value is not None}) + "\n")
        elif fields["text"]:
            print_text(fields["text"] + "\n")
