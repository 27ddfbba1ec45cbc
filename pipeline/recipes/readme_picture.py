"""The README's picture: the drawn talker with the face mesh's lip edges, over its true visemes.

python -m visemic.recipes.readme_picture docs/images/talker.png
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageColor, ImageDraw

from visemic.data.files.disk import atomic
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.synthetic import Looks, animate, plan_speech, write_video
from visemic.tools.preview import font, tracked_shots

_TEXT, _FPS = "father", 50
_FACE, _GAP, _LEADER, _BAND, _AXIS = 280, 12, 36, 52, 40
_INK = (40, 48, 60)


def draw_picture(path: Path) -> None:
    """Write the picture as a PNG."""
    track = plan_speech(_TEXT)
    with TemporaryDirectory() as folder:
        frames = animate(track, 1, looks=Looks(), fps=_FPS, size=(480, 480), noisy=False)
        write_video(clip := Path(folder, "talker.mp4"), frames, _FPS)
        shots = [image for _, image in tracked_shots(Recording(clip), Cache())]
    width, top = len(track) * (_FACE + _GAP) - _GAP, _FACE + _LEADER
    pen = ImageDraw.Draw(page := Image.new("RGB", (width, top + _BAND + _AXIS), "white"))
    for place, viseme in enumerate(track):
        middle, left = (viseme.start + viseme.end) / 2, place * (_FACE + _GAP)
        page.paste(Image.fromarray(shots[int(middle * _FPS)][130:, 100:][:_FACE, :_FACE]), (left, 0))
        start, end = (seconds / track.duration * width for seconds in (viseme.start, viseme.end))
        colour = ImageColor.getrgb(f"hsl({viseme.id * 137.5 % 360},{65 if viseme.id else 0}%,85%)")
        pen.polygon([(left, _FACE), (left + _FACE - 1, _FACE), (end - 3, top), (start, top)], colour)
        pen.rectangle((start, top, end - 3, top + _BAND), colour)
        pen.text(((start + end) / 2, top + _BAND / 2), viseme.name, _INK, font(32), "mm")
        pen.text((start, top + _BAND + 8), f"{viseme.start:.2f} s", _INK, font(22))
    with atomic(path) as draft:
        page.quantize(128, Image.Quantize.FASTOCTREE).save(draft, "PNG", optimize=True)


if __name__ == "__main__":
    draw_picture(Path(sys.argv[1]))
