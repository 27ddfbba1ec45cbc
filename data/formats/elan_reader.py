"""Reading a track back from ELAN's annotation format."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname
from xml.etree.ElementTree import Element, ParseError, fromstring

from visemic.data.errors import InputError
from visemic.data.files.text import read_text
from visemic.data.files.textgrid import Interval
from visemic.data.formats.praat import timeline_of_tiers
from visemic.data.segments import Timeline


def read_elan(path: Path) -> Timeline:
    """Read an ELAN document that has a tier of visemes."""
    try:
        root = fromstring(read_text(path))
    except ParseError as error:
        raise InputError(path, "is not an ELAN document: its XML is damaged", error.position[0]) from error
    slots = {slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE", "") for slot in root.iter("TIME_SLOT")}
    seconds = {name: int(value) / 1000 for name, value in slots.items() if _is_milliseconds(value)}
    tiers = {tier.get("TIER_ID", ""): _intervals(tier, seconds, path) for tier in root.iter("TIER")}
    media = root.find("HEADER/MEDIA_DESCRIPTOR")
    address = "" if media is None else media.get("MEDIA_URL", "")
    source = url2pathname(urlsplit(address).path) if address.startswith("file:///") else str(path)
    return timeline_of_tiers(tiers, path, source)


def _is_milliseconds(value: str) -> bool:
    return value.isdecimal() and len(value) < 12


def _intervals(tier: Element, seconds: dict[str | None, float], path: Path) -> list[Interval]:
    """A tier of the user's own may have annotations with no times, which do not matter here."""
    intervals = []
    for annotation in tier.iter("ALIGNABLE_ANNOTATION"):
        start, end = (seconds.get(annotation.get(f"TIME_SLOT_REF{side}")) for side in (1, 2))
        text = annotation.findtext("ANNOTATION_VALUE", "").strip()
        if start is not None and end is not None and start <= end:
            intervals.append(Interval(start, end, text))
        elif tier.get("TIER_ID") == "visemes":
            raise InputError(path, f'the viseme "{text}" ({annotation.get("ANNOTATION_ID")}) has no times')
    return sorted(intervals)
