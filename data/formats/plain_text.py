"""Plain text: the words alone, with a new line after each pause."""

from __future__ import annotations

from visemic.data.segments import Timeline

_PAUSE_SECONDS = 0.39
"""Just under the shortest pause that can part two enrolled phrases."""


def render_text(track: Timeline) -> str:
    """A track with no words gives no text."""
    lines: list[list[str]] = []
    last_end = -float("inf")
    for word in track.words:
        if word.start - last_end >= _PAUSE_SECONDS:
            lines.append([])
        lines[-1] += word.word.split()
        last_end = word.end
    return "".join(" ".join(line) + "\n" for line in lines)
