"""Track formats: one small writer each, imported when it is used."""

from __future__ import annotations

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from visemic.data.errors import UsageError
from visemic.data.files.disk import write_text
from visemic.data.files.protection import check_output
from visemic.data.segments import Timeline


class Format(NamedTuple):
    """A track format: its extension, its writer and the settings that it takes."""

    suffix: str
    writer: str
    """A module of this package and a function in it."""
    options: tuple[str, ...] = ()


FORMATS = {
    "json": Format(".json", "native.render_json"),
    "tsv": Format(".tsv", "tables.render_tsv"),
    "csv": Format(".csv", "tables.render_csv"),
    "textgrid": Format(".TextGrid", "praat.render_textgrid"),
    "elan": Format(".eaf", "elan.render_elan"),
    "mlf": Format(".mlf", "recognisers.render_mlf"),
    "ctm": Format(".ctm", "recognisers.render_ctm"),
    "vtt": Format(".vtt", "web.render_vtt"),
    "polly": Format(".marks", "web.render_polly"),
    "talkinghead": Format(".talkinghead.json", "web.render_talkinghead"),
    "rhubarb-tsv": Format(".rhubarb.tsv", "rhubarb.render_tsv", ("hold_seconds",)),
    "rhubarb-json": Format(".rhubarb.json", "rhubarb.render_json", ("hold_seconds",)),
    "rhubarb-xml": Format(".xml", "rhubarb.render_xml", ("hold_seconds",)),
    "moho": Format(".dat", "rhubarb.render_moho", ("fps", "hold_seconds")),
    "opentoonz": Format(".opentoonz.dat", "rhubarb.render_opentoonz", ("fps", "hold_seconds")),
    "curves": Format(".curves.csv", "tables.render_curves", ("fps",)),
}

_ALIASES = {"eaf": "elan", "webvtt": "vtt", "dat": "moho", "xml": "rhubarb-xml", "rhubarb": "rhubarb-tsv"}
_RANGES = {"fps": (1, 1000), "hold_seconds": (0, 1)}


def _named(format: str) -> Format:
    name = _ALIASES.get(format.lower(), format.lower())
    if name not in FORMATS:
        raise UsageError(f'there is no format "{format}"; choose from {", ".join(FORMATS)}')
    return FORMATS[name]


def suffix_of(format: str) -> str:
    """The extension of the format with this name or alias."""
    return _named(format).suffix


def format_of(path: str | PathLike[str]) -> str | None:
    """The format that the file's extension names, if any."""
    name = Path(path).name.lower()
    fitting = [key for key, format in FORMATS.items() if name.endswith(format.suffix.lower())]
    return max(fitting, key=lambda key: len(suffix_of(key)), default=None)


def render_track(track: Timeline, format: str, **options: float | None) -> str:
    """The file's text. The animation formats take `fps` or `hold_seconds`; None means the default."""
    chosen, given = _named(format), {key: value for key, value in options.items() if value is not None}
    for key, value in given.items():
        if key not in chosen.options:
            raise UsageError(f"the {format} format has no {key.removesuffix('_seconds')} setting")
        if not _RANGES[key][0] <= value <= _RANGES[key][1]:
            raise UsageError("{} is {}; wanted {} to {}".format(key, value, *_RANGES[key]))
    module, function = chosen.writer.split(".")
    return getattr(import_module(f"{__name__}.{module}"), function)(track, **given)


def save_track(
    track: Timeline, path: str | PathLike[str], *, format: str | None = None, **options: float | None
) -> None:
    """Write the track in `format`, or in the one that the extension names."""
    format = format or format_of(path)
    if not format:
        raise UsageError(f"{path}: its extension names no format; choose one of {', '.join(FORMATS)}")
    text = render_track(track, format, **options)
    check_output(path, [track.source])
    write_text(Path(path), text)
