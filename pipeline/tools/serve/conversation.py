"""One open page: its pictures and commands come in, and lips, phrases and the library's state go out.

The page's messages name an action under "do", and ours name their "kind". Every utterance is reported
with its ranking. The page may then have it kept as a take, which is both how it enrols and how it teaches.
"""

import base64
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from visemic.data.errors import UsageError, VisemicError
from visemic.data.frames import Frames
from visemic.decoding.phrases import read_phrase
from visemic.recognisers.utterances import Utterance, find_utterances
from visemic.stages.measures import contours
from visemic.stages.mouth import Tracking, track_mouths
from visemic.stages.video import Picture
from visemic.tools.serve.camera import Camera, Snapshot, write_snapshots
from visemic.tools.serve.hints import hint_for
from visemic.tools.serve.library import MAX_PHRASES, Library

Message = dict[str, Any]

_TRACKING = Tracking(block_seconds=0.03)
"""The lips are found in every picture, since the page draws them."""
_HELD_UTTERANCES = 3


class Conversation:
    """It runs on one thread, so a command never meets a phrase that is half read."""

    def __init__(self, library: Library, send: Callable[[Message], None]) -> None:
        self._library, self._send, self._camera = library, send, Camera()
        self._utterances: dict[int, list[Snapshot]] = {}
        self._last_end = 0.0

    def run(self, messages: Iterable[str | bytes]) -> None:
        """Answer the page's messages until they end."""
        self._send_library()
        mouths = self._shown(track_mouths(self._pictures(messages), _TRACKING))
        utterances = find_utterances(self._library.encoder, mouths, self._library.pause_seconds)
        for number, utterance in enumerate(utterances):
            self._report(number, utterance)

    def _pictures(self, messages: Iterable[str | bytes]) -> Iterator[Picture]:
        """Commands are obeyed as they are met among the pictures."""
        for text in messages:
            try:
                picture = self._obey(json.loads(text))
            except VisemicError as error:
                self._send({"kind": "refused", "text": str(error)})
            except OSError as error:
                self._send({"kind": "refused", "text": f"The folder cannot be changed: {error.strerror}."})
            except ValueError, TypeError, RecursionError:
                self._send({"kind": "refused", "text": "That request was not understood."})
            else:
                if picture:
                    self._picture = picture
                    yield picture

    def _obey(self, message: Any) -> Picture | None:
        library = self._library
        match message:
            case {"do": "see", "time": int(time) | float(time), "jpeg": str(jpeg)}:
                self._send({"kind": "seen"})
                return self._camera.receive(time, base64.b64decode(jpeg))
            case {"do": "list"}:
                self._send_library()
            case {"do": "add", "text": str(text)}:
                self._send({"kind": "added", "text": library.add_phrase(text)})
            case {"do": "remove", "text": str(text)}:
                library.remove_phrase(text)
            case {"do": "keep", "utterance": int(number), "text": str(text)}:
                if number not in self._utterances:
                    raise UsageError("That was too long ago to keep. Please mouth it again.")
                write = partial(write_snapshots, self._utterances[number])
                take = library.add_take(text, write, message.get("replacing"))
                self._send({"kind": "kept", "utterance": number, "text": text, "take": take})
            case {"do": "delete", "text": str(text), "take": str(take)}:
                library.delete_take(text, take)
            case {"do": "erase"}:
                library.erase()
                self._utterances.clear()
            case {"do": "set", "threshold": threshold, "voice": voice}:
                library.change_settings(threshold, voice)
            case _:
                raise ValueError(message)
        return None

    def _send_library(self) -> None:
        """Describing it compares all takes with each other, so the page asks only when it shows them."""
        self._send({"kind": "library", **self._library.describe()})

    def _shown(self, mouths: Iterable[Frames]) -> Iterator[Frames]:
        for block in mouths:
            size = self._picture.size
            points = contours(block.values[-1:])[0] / np.array([size.real, size.imag])
            lips = points.round(4).tolist() if block.found[-1] else []
            self._send({"kind": "lips", "points": lips, "hint": hint_for(block, self._picture)})
            yield block

    def _report(self, number: int, utterance: Utterance) -> None:
        self._utterances[number] = self._camera.snapshots_from(utterance.start, self._last_end)
        self._utterances.pop(number - _HELD_UTTERANCES, None)
        self._last_end = utterance.end
        phrasebook, threshold = self._library.phrasebook, self._library.settings["threshold"]
        reading: Message = {"start": utterance.start, "text": None, "nbest": []}
        if phrasebook.entries:
            reading = asdict(read_phrase(phrasebook, utterance, threshold, MAX_PHRASES))
        self._send({"kind": "phrase", "utterance": number, **reading})
