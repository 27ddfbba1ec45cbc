"""What the add-on does inside Blender: it keys a track onto shape keys, and adds the recording's sound."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from visemic.data.curves import frame_times
from visemic.data.errors import UsageError
from visemic.data.files.folders import MEDIA_SUFFIXES
from visemic.data.language.inventory import SILENCE
from visemic.data.rigs import Rig, guess_rig, load_rig
from visemic.data.track import Track, load_track


def import_track(
    context: Any, path: Path, rig: str | None, start_frame: int, add_sound: bool
) -> Iterator[tuple[str, str]]:
    """Key every frame of the track at the scene's own rate, and yield the lines to report, with levels."""
    scene, track, meshes = context.scene, load_track(path), _shape_keys(context)
    chosen = _rig(rig, [name for keys in meshes for name in keys])
    curves = chosen.curves(track, frame_times(track, scene.render.fps / scene.render.fps_base))
    matched = [(keys[name], column) for keys in meshes for name, column in chosen.match([*keys]).items()]
    for key, column in matched:
        _key(key, [*curves[:, column], chosen.weights[SILENCE, column]], start_frame)
    scene.frame_end = max(scene.frame_end, start_frame + len(curves))
    scene.frame_set(scene.frame_current)
    yield "INFO", f"Keyed {len(matched)} shape keys with the {chosen.name} rig"
    if add_sound and not _add_sound(scene, _recording(track, path), start_frame):
        yield (
            "WARNING",
            f"No sound was found for {path.name}; put its recording beside it, under the same name",
        )


def _shape_keys(context: Any) -> list[dict[str, Any]]:
    """Give each mesh's keys by name, less its basis. A head and its teeth are often apart."""
    objects = list(context.selected_objects)
    for parent in context.selected_objects:
        objects += parent.children_recursive
    holders = dict.fromkeys(getattr(object.data, "shape_keys", None) for object in objects)
    return [{key.name: key for key in holder.key_blocks[1:]} for holder in holders if holder]


def _rig(name: str | None, shapes: list[str]) -> Rig:
    if not shapes:
        raise UsageError("Select an object that has shape keys, or its armature")
    rig = load_rig(name) if name else guess_rig(shapes)
    if not rig or not rig.match(shapes):
        raise UsageError(f"The shape keys ({', '.join(shapes[:8])}) do not fit; give a table of your own")
    return rig


def _key(shape_key: Any, values: list[float], start_frame: int) -> None:
    """Every frame gets a key, so that a corrected track leaves nothing of the one before it."""
    for frame, value in enumerate(values, start=start_frame):
        shape_key.value = value
        shape_key.keyframe_insert("value", frame=frame)


def _recording(track: Track, path: Path) -> Path | None:
    """A track names its recording from where it was decoded, which is often a folder above it."""
    named = [folder / track.source for folder in path.absolute().parents]
    beside = [path.with_suffix(suffix) for suffix in sorted(MEDIA_SUFFIXES)]
    return next(
        (file for file in named + beside if file.suffix.lower() in MEDIA_SUFFIXES and file.is_file()), None
    )


def _add_sound(scene: Any, recording: Path | None, start_frame: int) -> bool:
    """Add a strip on a free channel, unless an earlier import has. False means that there is no sound."""
    if not recording:
        return False
    editor = scene.sequence_editor or scene.sequence_editor_create()
    strips = editor.strips if hasattr(editor, "strips") else editor.sequences  # Blender 4.4 renamed them
    for strip in strips:
        if strip.type == "SOUND" and (strip.get("visemic"), strip.frame_start) == (
            str(recording),
            start_frame,
        ):
            return True
    try:
        strips.new_sound(recording.stem, str(recording), 1, start_frame)["visemic"] = str(recording)
    except RuntimeError:
        return False
    return True
