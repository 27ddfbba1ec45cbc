"""Track formats: one small writer each, and a reader for those that people edit, imported when used."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from visemic.data.errors import InputError, UsageError
from visemic.data.files.disk import File, utf8
from visemic.data.files.protection import Outputs
from visemic.data.formats.placed import placed
from visemic.data.segments import Timeline

Setting = float | File | None
"""The value of `fps`, `hold_seconds`, `shapes`, `rig` or `avatar`. None means the default."""


class Format(NamedTuple):
    """A track format: its extension, its writer, the settings that it takes, and its reader."""

    suffix: str
    writer: str
    """A module of this package and a function in it, as is `reader`."""
    options: tuple[str, ...] = ()
    reader: str | None = None


_CUES = ("hold_seconds", "shapes")
FORMATS = {
    "json": Format(".json", "native.render_json", reader="native.read_json"),
    "tsv": Format(".tsv", "tables.render_tsv", reader="tables.read_segments"),
    "csv": Format(".csv", "tables.render_csv", reader="tables.read_segments"),
    "textgrid": Format(".TextGrid", "praat.render_textgrid", reader="praat.read_textgrid"),
    "elan": Format(".eaf", "elan.render_elan", reader="elan_reader.read_elan"),
    "mlf": Format(".mlf", "recognisers.render_mlf"),
    "ctm": Format(".ctm", "recognisers.render_ctm"),
    "text": Format(".words.txt", "plain_text.render_text"),
    "vtt": Format(".vtt", "web.render_vtt"),
    "polly": Format(".marks", "web.render_polly"),
    "talkinghead": Format(".talkinghead.json", "web.render_talkinghead"),
    "rhubarb-tsv": Format(".rhubarb.tsv", "rhubarb.render_tsv", _CUES),
    "rhubarb-json": Format(".rhubarb.json", "rhubarb.render_json", _CUES),
    "rhubarb-xml": Format(".xml", "rhubarb.render_xml", _CUES),
    "moho": Format(".dat", "rhubarb.render_moho", ("fps", *_CUES)),
    "opentoonz": Format(".opentoonz.dat", "rhubarb.render_opentoonz", ("fps", *_CUES)),
    "curves": Format(".curves.csv", "blend_shapes.render_curves", ("fps", "rig")),
    "arkit": Format(".arkit.csv", "blend_shapes.render_arkit", ("fps",)),
    "vrm": Format(".vrm.csv", "blend_shapes.render_vrm", ("fps",)),
    "oculus": Format(".oculus.csv", "blend_shapes.render_oculus", ("fps",)),
    "gltf": Format(".glb", "gltf.render_gltf", ("fps", "rig", "avatar")),
}
EDITABLE = tuple(name for name, format in FORMATS.items() if format.reader)
"""The formats that are read back."""

_ALIASES = {"eaf": "elan", "webvtt": "vtt", "dat": "moho", "xml": "rhubarb-xml", "rhubarb": "rhubarb-tsv"}
_ALIASES |= {"glb": "gltf"}
_SUFFIXES = {format.suffix.lower(): name for name, format in FORMATS.items()}
_SUFFIXES |= {".gltf": "gltf", ".vrm": "gltf"}
_RANGES = {"fps": (1, 1000), "hold_seconds": (0, 1)}


def _named(format: str) -> Format:
    name = _ALIASES.get(format.lower(), format.lower())
    if name not in FORMATS:
        raise UsageError(f'there is no format "{format}"; choose from {", ".join(FORMATS)}')
    return FORMATS[name]


def suffix_of(format: str) -> str:
    """The extension of the format with this name or alias."""
    return _named(format).suffix


def options_of(format: str) -> tuple[str, ...]:
    """The settings that the format with this name or alias takes."""
    return _named(format).options


def format_of(path: File) -> str | None:
    """The format that the file's extension names, if any."""
    name = Path(path).name.lower()
    return _SUFFIXES.get(max(filter(name.endswith, _SUFFIXES), key=len, default=""))


def render_track(track: Timeline, format: str, **options: Setting) -> str:
    """Give the file's text. For `gltf` that is glTF's JSON form, with its buffer inside it."""
    return _function(_named(format).writer)(track, **check_settings(format, options))


def render_file(track: Timeline, path: Path, format: str, **options: Setting) -> bytes:
    """Give the bytes that belong in the file at `path`. For `gltf`, its extension chooses the form."""
    suffix = path.suffix.lower()
    if _named(format) is FORMATS["gltf"] and suffix != ".gltf":
        return _function("gltf.render_glb")(track, suffix == ".vrm", **check_settings(format, options))
    if suffix in (".glb", ".vrm"):
        raise UsageError(f"{path}: is the name of a model, which -f gltf writes, and not -f {format}")
    return utf8(render_track(placed(track, folder=path.parent), format, **options))


def save_track(
    track: Timeline, path: File, *, format: str | None = None, force: bool = False, **options: Any
) -> None:
    """Write the track in `format`, or in the one that the extension names."""
    format, path = format or format_of(path), Path(path)
    if not format:
        raise UsageError(f"{path}: its extension names no format; choose one of {', '.join(FORMATS)}")
    content = render_file(track, path, format, **options)
    outputs, source = Outputs([options.get("rig"), options.get("avatar")], force), Path(track.source)
    outputs.write(path, content, source if source.is_file() else None)


def read_timeline(path: Path) -> Timeline:
    """Read a track in the editable format that its extension names, or else in our JSON."""
    format = format_of(path) or "json"
    reader = FORMATS[format].reader
    if not reader:
        raise InputError(path, f"the {format} format cannot be read back; give one of {', '.join(EDITABLE)}")
    return _function(reader)(path)


def newest_track(stem: Path) -> Path:
    """Of one recording's tracks in the editable formats, the one changed last is the one being corrected."""
    files = [stem.with_name(stem.name + suffix_of(format)) for format in EDITABLE]
    return max(filter(Path.is_file, files), key=lambda file: file.stat().st_mtime_ns, default=files[0])


def check_settings(format: str, options: dict[str, Any]) -> dict[str, Any]:
    """Give the settings that are not None. Raises UsageError for one that the format cannot take."""
    given = {key: value for key, value in options.items() if value is not None}
    for key, value in given.items():
        if key not in options_of(format):
            others = ", ".join(name for name in FORMATS if key in options_of(name)) or "no format"
            setting = key.removesuffix("_seconds")
            raise UsageError(f"the {format} format has no {setting} setting, which is for {others}")
        if key in _RANGES and not _RANGES[key][0] <= value <= _RANGES[key][1]:
            raise UsageError("{} is {}; wanted {} to {}".format(key, value, *_RANGES[key]))
    return given


def _function(name: str) -> Callable[..., Any]:
    module, function = name.split(".")
    return getattr(import_module(f"{__name__}.{module}"), function)
