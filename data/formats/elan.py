"""ELAN's annotation format, EAF 3.0."""

from __future__ import annotations

import os
from itertools import count
from pathlib import Path
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement

from visemic.data.files.disk import absolute, relative
from visemic.data.files.folders import SOUND_SUFFIXES
from visemic.data.formats.markup import render_document
from visemic.data.formats.placed import placed
from visemic.data.formats.praat import tiers_of
from visemic.data.segments import Timeline

_DOCUMENT = {
    "AUTHOR": "visemic",
    # The schema wants a date. A fixed one keeps two runs' outputs equal.
    "DATE": "1970-01-01T00:00:00Z",
    "FORMAT": "3.0",
    "VERSION": "3.0",
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
_MIME_TYPES = {
    ".wav": "audio/x-wav",
    ".mpg": "video/mpeg",
    ".mpeg": "video/mpeg",
    ".mp4": "video/mp4",
    ".mov": "video/quicktime",
}
"""Those that ELAN tells apart. It knows any other recording as `audio/*` or `video/*`."""


def render_elan(track: Timeline) -> str:
    """Write the track's tiers as an ELAN document that links to the recording."""
    root = Element("ANNOTATION_DOCUMENT", _DOCUMENT)
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    SubElement(header, "MEDIA_DESCRIPTOR", _media(absolute(Path(track.source)), placed(track).folder))
    slots, numbers = SubElement(root, "TIME_ORDER"), count(1)
    moments = []
    for name, intervals in tiers_of(track).items():
        tier = SubElement(root, "TIER", LINGUISTIC_TYPE_REF="default-lt", TIER_ID=name)
        for start, end, text, _ in intervals:
            if round(1000 * end) > round(1000 * start):
                wrapper = SubElement(tier, "ANNOTATION")
                annotation = SubElement(wrapper, "ALIGNABLE_ANNOTATION", ANNOTATION_ID=f"a{next(numbers)}")
                SubElement(annotation, "ANNOTATION_VALUE").text = text
                moments += [(start, annotation, "TIME_SLOT_REF1"), (end, annotation, "TIME_SLOT_REF2")]
    for number, (seconds, annotation, role) in enumerate(
        sorted(moments, key=lambda moment: moment[0]), start=1
    ):
        SubElement(slots, "TIME_SLOT", TIME_SLOT_ID=f"ts{number}", TIME_VALUE=str(round(1000 * seconds)))
        annotation.set(role, f"ts{number}")
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="default-lt", TIME_ALIGNABLE="true")
    return render_document(root)


def _media(path: Path, folder: Path) -> dict[str, str]:
    """ELAN tries the relative address when the two files have been moved together."""
    suffix, way = path.suffix.lower(), quote(os.fsencode(relative(path, folder)))
    return {
        "MEDIA_URL": path.as_uri(),
        "MIME_TYPE": _MIME_TYPES.get(suffix, "audio/*" if suffix in SOUND_SUFFIXES else "video/*"),
        "RELATIVE_MEDIA_URL": way if way.startswith("../") else f"./{way}",
    }
