"""The label formats of speech recognisers: HTK's master label file and NIST's CTM."""

from __future__ import annotations

import re
from urllib.parse import quote

from visemic.data.formats.placed import placed
from visemic.data.segments import Timeline

HTK_TICKS_PER_SECOND = 10_000_000


def render_mlf(track: Timeline) -> str:
    """Words are the second level, each named on the line of its first viseme."""
    lines = ["#!MLF!#", f'"*/{_htk_string(placed(track).name)}.rec"']
    waiting = list(reversed(track.words))
    for viseme in track:
        start, end = (round(seconds * HTK_TICKS_PER_SECOND) for seconds in (viseme.start, viseme.end))
        line = f"{start} {end} {_htk_label(viseme.name)}"
        if waiting and waiting[-1].start < viseme.end - 1e-6:
            line += f" {_htk_label(waiting.pop().word)}"
        lines.append(line)
    return "\n".join([*lines, ".", ""])


def _htk_string(text: str) -> str:
    """HTK reads a backslash and three octal digits as one byte."""
    escaped = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return "".join(escaped)


def _htk_label(text: str) -> str:
    """Unquoted, a label that begins with a digit would be read as a score."""
    return text if re.fullmatch(r"[A-Za-z][A-Za-z0-9_']*", text) else f'"{_htk_string(text)}"'


def render_ctm(track: Timeline) -> str:
    """Write a line for each viseme, as Kaldi and sclite read them."""
    source = token(kaldi_key(placed(track).name).replace(";", quote(";")))
    return "".join(
        f"{source} 1 {v.start:.3f} {v.end - v.start:.3f} {token(v.name)} {v.confidence:.3f}\n" for v in track
    )


def kaldi_key(name: str) -> str:
    """A key holds no space. Escaping keeps different names different."""
    return re.sub(r"[%\s\x00-\x1f\x7f\ud800-\udfff]", lambda c: quote(c[0], errors="surrogateescape"), name)


def token(text: str) -> str:
    """`text` as one field of a line that is split at spaces, and in which ";;" starts a comment."""
    return re.sub(r"[\s;\x00-\x1f\ud800-\udfff]", "_", text) or "_"
