"""A user's own drawings of Rhubarb's mouth shapes, shown in time with a track."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from visemic.data.arrays import Pixels
from visemic.data.errors import InputError
from visemic.data.files.disk import file_errors
from visemic.data.formats.rhubarb import EXTENDED, PRESTON_BLAIR, mouth_cues
from visemic.data.segments import Timeline

_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff")
_BASIC = [shape for shape in PRESTON_BLAIR if shape not in EXTENDED]


def find_drawings(folder: Path) -> dict[str, Path]:
    """Give each shape's file, whose name ends in Rhubarb's letter or else in Preston Blair's name."""
    with file_errors(folder):
        files = sorted(file for file in folder.iterdir() if not file.name.startswith("."))
    endings = [(re.split(r"[\W_]", f.stem)[-1].lower(), f) for f in files if f.suffix.lower() in _SUFFIXES]
    # Both sets have an E, and mean different mouths by it.
    preston_blair = any(ending == PRESTON_BLAIR["A"].lower() for ending, _ in endings)
    names = {shape: name if preston_blair else shape for shape, name in PRESTON_BLAIR.items()}
    drawings = {}
    for shape, name in names.items():
        fitting = [file for ending, file in endings if ending == name.lower()]
        if len(fitting) > 1:
            raise InputError(folder, f"both {fitting[0].name} and {fitting[1].name} show {name}; keep one")
        if fitting:
            drawings[shape] = fitting[0]
    if missing := [names[shape] for shape in _BASIC if shape not in drawings]:
        raise InputError(folder, f"has no drawing of {', '.join(missing)}; name them like {missing[0]}.png")
    return drawings


def read_drawing(path: Path) -> Image.Image:
    """Read a drawing upright, and on white where it is transparent."""
    try:
        with Image.open(path) as image:
            drawing = ImageOps.exif_transpose(image).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(path, "is not readable as a picture") from error
    return Image.alpha_composite(Image.new("RGBA", drawing.size, "white"), drawing).convert("RGB")


def drawn_frames(
    track: Timeline, drawings: dict[str, Pixels], fps: float, hold_seconds: float
) -> Iterator[Pixels]:
    """Give the drawing for each frame. Only the extended shapes that were drawn are used."""
    for start, end, shape in mouth_cues(track, fps, hold_seconds, "".join(drawings)):
        yield from [drawings[shape]] * (end - start)


def fitted_drawing(drawing: Image.Image, size: tuple[int, int]) -> Pixels:
    """Scale a drawing to fit in the middle of a white picture of this width and height."""
    return np.asarray(ImageOps.pad(drawing, size, color="white"))
