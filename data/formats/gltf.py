"""A track as a glTF animation of morph targets, added to a copy of the user's avatar or to our own head."""

from __future__ import annotations

import logging
from functools import lru_cache
from pathlib import Path

from visemic.data.curves import frame_times
from visemic.data.errors import UsageError
from visemic.data.files.disk import File, identity_of
from visemic.data.formats.blend_shapes import FPS
from visemic.data.gltf.avatar import Channel, is_vrm, speaking_channels
from visemic.data.gltf.document import Document
from visemic.data.gltf.head import head_document
from visemic.data.rigs import Rig, load_rig
from visemic.data.segments import Timeline

log = logging.getLogger("visemic")


def render_gltf(
    track: Timeline, fps: float = FPS, rig: File | None = None, avatar: File | None = None
) -> str:
    """Write glTF's JSON form."""
    return _animated(track, fps, rig, avatar).as_text()


def render_glb(
    track: Timeline, as_vrm: bool, fps: float = FPS, rig: File | None = None, avatar: File | None = None
) -> bytes:
    """Write glTF's binary form. It is a VRM if the avatar is one, which `as_vrm` insists on."""
    document = _animated(track, fps, rig, avatar)
    if as_vrm and not is_vrm(document):
        raise UsageError("only a VRM avatar can be saved as a .vrm; give one with --avatar, or write a .glb")
    return document.as_binary()


def _animated(track: Timeline, fps: float, rig: File | None, avatar: File | None) -> Document:
    if avatar is not None:
        files = [Path(file) for file in (avatar, rig) if file is not None and Path(file).exists()]
        original, chosen, channels = _avatar(Path(avatar), str(rig or ""), tuple(map(identity_of, files)))
    elif rig is None:
        original, chosen, channels = _own_head()
    else:
        raise UsageError("for glTF, a rig names the shapes of an avatar; give one with --avatar")
    document, times = original.copy(), frame_times(track, fps)
    curves, clock = chosen.curves(track, times), document.add_array(times)
    samplers, targets = [], []
    for number, channel in enumerate(channels):
        weights = channel.resting + (curves @ channel.mixing).clip(0, 1)
        samplers.append({"input": clock, "output": document.add_array(weights.ravel())})
        targets.append({"sampler": number, "target": {"node": channel.node, "path": "weights"}})
    name = Path(track.source).stem.encode(errors="replace").decode() or "speech"
    document.add("animations", {"name": name, "samplers": samplers, "channels": targets})
    return document


@lru_cache(maxsize=1)
def _avatar(path: Path, rig: str, _identities: tuple[object, ...]) -> tuple[Document, Rig, list[Channel]]:
    """A folder of lines shares one avatar, which is read again only if its files have changed."""
    document = Document.read(path)
    if any(
        not str(image.get("uri", "data:")).startswith("data:") for image in document.tree.get("images", [])
    ):
        log.warning("%s: its textures are files of their own; keep them beside each copy too", path)
    return document, *speaking_channels(document, load_rig(rig) if rig else None, path)


@lru_cache(maxsize=1)
def _own_head() -> tuple[Document, Rig, list[Channel]]:
    document = head_document()
    return document, *speaking_channels(document, load_rig("oculus"), Path("the built-in head"))
