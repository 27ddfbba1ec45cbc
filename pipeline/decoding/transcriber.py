"""Words from Whisper, timed by our own aligner.

Whisper invents words in silence and music. So it hears only the stretches in which the speech model
finds a voice, and the aligner then drops any of its words that are not in the sound.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.errors import UsageError
from visemic.data.language.inventory import SILENCE
from visemic.data.language.lexicon import Lexicon
from visemic.data.language.script import script_tokens
from visemic.data.segments import Span
from visemic.data.track import Track
from visemic.decoding.decoder import Decoder
from visemic.decoding.script import Script
from visemic.decoding.worded import WordSearcher
from visemic.recognisers.model import Model
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.stages.sound import excerpts

RATE_HZ = 16_000
_LONGEST_SECONDS = 28.0
"""Whisper hears 30 s at a time."""
_LONGEST_PAUSE_SECONDS = 2.0
_MARGIN_SECONDS = 0.3
_LEAST_VISEMES = 2
_TOKENS_A_SECOND = 10
"""More than anyone says. It stops Whisper when it falls into a loop."""


class Transcriber(Decoder):
    """`aligning` makes the decoder that times the words."""

    def __init__(
        self,
        model: Model,
        whisper: str,
        lexicon: Lexicon | None,
        aligning: Callable[[WordSearcher | None], Decoder],
    ) -> None:
        super().__init__(model)
        self._whisper, self._aligning = _load_whisper(whisper), aligning
        self._lexicon = lexicon or Lexicon()

    def track(self, recording: Recording, cache: Cache) -> Track:
        """Find the speech, write it down, and align that."""
        if not recording.key:
            recording = replace(recording, arrays=list(recording.samples(RATE_HZ)), rate_hz=RATE_HZ)
        spans = speech_spans(super().track(recording, cache))
        pieces = excerpts(replace(recording, warnings=[]).samples(RATE_HZ), spans, RATE_HZ)
        tokens = script_tokens(" ".join(map(self._write_down, pieces)), self._lexicon)
        tokens = tuple(token for token in tokens if all(map(self._lexicon.can_say, token.readings[0])))
        script = Script(self.model, tokens, self._lexicon) if tokens else None
        track = self._aligning(script).track(recording, cache)
        return replace(track, warnings=tuple(dict.fromkeys(recording.warnings)))

    def _write_down(self, samples: Floats) -> str:
        processor, whisper = self._whisper
        levelled = samples * (0.5 / max(np.abs(samples).max(), 1e-9))
        features = processor(levelled, sampling_rate=RATE_HZ, return_tensors="pt").input_features
        english = {"language": "en"} if whisper.generation_config.is_multilingual else {}
        most = round(_TOKENS_A_SECOND * (1 + len(samples) / RATE_HZ))
        written = whisper.generate(features.to(whisper.device, whisper.dtype), max_new_tokens=most, **english)
        return str(processor.batch_decode(written, skip_special_tokens=True)[0])


def speech_spans(track: Track) -> list[Span]:
    """The stretches of speech. One that is too long is halved at its longest pause near the middle."""
    times = np.array([(viseme.start, viseme.end) for viseme in track if viseme.id != SILENCE]).reshape(-1, 2)
    waiting = np.split(times, 1 + np.flatnonzero(times[1:, 0] - times[:-1, 1] > _LONGEST_PAUSE_SECONDS))
    spans: list[Span] = []
    while waiting:
        part = waiting.pop(0)
        if len(part) < _LEAST_VISEMES:
            continue
        if part[-1, 1] - part[0, 0] > _LONGEST_SECONDS:
            pauses = (part[1:, 0] - part[:-1, 1] + 1e-3) * np.hanning(len(part) + 1)[1:-1]
            waiting[:0] = np.split(part, [1 + pauses.argmax()])
        else:
            start = max(part[0, 0] - _MARGIN_SECONDS, 0)
            end = min(
                part[-1, 1] + _MARGIN_SECONDS, (part[-1, 1] + waiting[0][0, 0]) / 2 if waiting else np.inf
            )
            spans.append((max(start, spans[-1][1] if spans else 0), end))
    return spans


@lru_cache(maxsize=1)
def _load_whisper(name: str) -> tuple[Any, Any]:
    try:
        import torch
        import transformers
    except ImportError:
        raise UsageError(
            '--transcribe needs Whisper; in the clone, run: pip install ".[transcribe]"'
        ) from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        processor = transformers.WhisperProcessor.from_pretrained(name)
        whisper = transformers.WhisperForConditionalGeneration.from_pretrained(name, use_safetensors=True)
    except OSError, ValueError, TypeError:
        cause = (
            "is not on this machine and cannot be fetched; go online once, or give a folder with --whisper"
        )
        raise UsageError(f'the Whisper model "{name}" {cause}') from None
    return processor, whisper.to("cuda" if torch.cuda.is_available() else "cpu").eval()
