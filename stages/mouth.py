"""Tracking the mouth: a steady crop and the inner and outer lip edges, for every picture.

The face mesh runs on key frames only. Between them a template follows the head and optical flow
follows the lips. A jerk, a cut or a new mouth shape makes the frame a key frame at once.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count

import cv2
import numpy as np

from visemic.data.arrays import Floats, Pixels
from visemic.data.frames import Frames
from visemic.stages.face import Mesh, find_faces, fit_mesh, same_face
from visemic.stages.head import HeadTemplate
from visemic.stages.lips import EDGE_POINTS, INNER_BOTTOM, INNER_TOP, LipFinder
from visemic.stages.video import Picture, Region

CROP_SHAPE = (56, 64)
CROP = Region(-0.61 - 0.2j, 1 / 52)
"""The crop's pixels in the head's coordinates."""
CROP_MIDDLE = complex(CROP_SHAPE[1] - 1, CROP_SHAPE[0] - 1) / 2
MOUTH_PIXELS = 28.5
"""The usual width of a mouth in the crop. A turned face's own would be no guide to its size."""

MOUTH = np.dtype(
    [
        ("crop", np.uint8, CROP_SHAPE),
        ("lips", np.complex64, 2 * EDGE_POINTS),  # the outer edge, then the inner, in the crop's pixels
        ("region", np.complex64, 2),  # the origin and unit that place the crop in the upright picture
        ("shot", np.int32),  # changes whenever the face may be another person's
        ("pose", np.float32, 4),  # the mesh's, at the latest key frame
    ]
)

MAX_FACES = 6
MIN_STEP_SECONDS = 0.012
"""Pictures closer together than this add nothing at 50 fps."""
_LEAST_KEY_SECONDS = 0.1
_SEARCH_SECONDS = 3.0
"""How often to look for people who have come into view."""
_CLOSE_SEARCH_SECONDS = 0.5
_STEADYING_SECONDS = 0.4
"""The crop drifts to the mesh's idea of the head this slowly, which hides the mesh's jitter."""
_TRACKED_LIKENESS = 0.9
_FOLLOWED_LIKENESS = 0.6
_AROUND_MOUTH = np.pad(np.zeros((40, 40), bool), ((16, 0), (12, 12)), constant_values=True)
_CUT_LEVELS = 9.0
"""From one picture to the next, the same person's skin changes by fewer grey levels than this."""
_TURN_DEGREES = (20.0, 55.0)
"""A face is wholly clear up to the first angle from the camera, and hardly at all from the second."""
_TAKEOVER = 1.5
"""Another face is read once its mouth moves this many times as much as the current one's."""


@dataclass(frozen=True)
class Tracking:
    """The tracker's settings."""

    key_frame_seconds: float = 2.0
    """The longest time between key frames. 0 runs the mesh on every frame."""
    face: int | None = None
    """Which face to read, counting from 1 at the left. None follows whoever is speaking."""
    block_seconds: float = 3.2
    """How much is gathered before the speaker is chosen and a block is yielded."""
    lip_seconds: float = 0.0
    """The lips are found again only after so long. An encoder needs no more than their middle."""


def track_mouths(
    pictures: Iterable[Picture], tracking: Tracking = Tracking(), close_up: Region | None = None
) -> Iterator[Frames]:
    """Give blocks of MOUTH records, one for each picture. In a `close_up`, the crop stays at that place."""
    scene = _CloseUp(close_up) if close_up else _Scene(tracking)
    times: list[float] = []
    end = 0.0
    for picture in pictures:
        end = picture.time + picture.duration
        if times and picture.time - times[-1] < MIN_STEP_SECONDS:
            continue
        if times and picture.time - times[0] >= tracking.block_seconds:
            yield scene.block(times, picture.time)
            times = []
        scene.see(picture, len(times))
        times.append(picture.time)
    if times:
        yield scene.block(times, end)


class _Face:
    """One person, followed from picture to picture."""

    def __init__(self, picture: Picture, mesh: Mesh, shot: int) -> None:
        self.shot, self.time = shot, picture.time
        self.records: dict[int, tuple[tuple[object, ...], float]] = {}
        self.movement = 0.0
        """How far the lips have opened and closed lately."""
        self._view, self._velocity, self._elapsed = mesh.head, 0j, 0.0
        self._lips, self._usual_opening = LipFinder(), math.nan
        self._lips_time = -math.inf
        self._anchor(picture, mesh)

    @property
    def square(self) -> Region:
        return self.head.within(self._mesh.frame)

    def _anchor(self, picture: Picture, mesh: Mesh) -> None:
        self._mesh, self.head, self._key_time = mesh, mesh.head, picture.time
        self._template = HeadTemplate(picture, mesh.head)

    def _cut_to_another(self, picture: Picture, head: Region) -> bool:
        """Any two people's eyes correlate well, so it goes by the skin around the mouth."""
        change = np.abs(picture.grey(head.within(CROP), CROP_SHAPE) - self._crop)
        return bool(change[_AROUND_MOUTH].mean() > _CUT_LEVELS)

    def follow(self, picture: Picture, key_frame_seconds: float) -> bool:
        """Move on to `picture`. False if this person is no longer there."""
        self._elapsed, before = picture.time - self.time, self.head
        guess = Region(before.origin + self._velocity, before.unit)
        head, likeness = self._template.locate(picture, guess)
        tracked = likeness > _TRACKED_LIKENESS
        self.time, self.head = picture.time, head if likeness > _FOLLOWED_LIKENESS else before
        self._velocity = 0.7 * (self.head.origin - before.origin)
        view = self.head.within(Region(before.local(self._view.origin), self._view.unit / before.unit))
        if not tracked or picture.time - self._key_time > key_frame_seconds - 1e-3:
            mesh = fit_mesh(picture, self.square) if tracked else _settled_mesh(picture, self.square)
            if mesh is None:
                return False
            if not tracked and all(self._cut_to_another(picture, head) for head in (view, mesh.head)):
                return False
            self._anchor(picture, mesh)
        drifted = abs(self.head.local(view.origin)) > 0.15
        pull = 1.0 if drifted else 1 - math.exp(-self._elapsed / _STEADYING_SECONDS)
        self._view = Region(*(old + pull * (new - old) for old, new in zip(view, self.head, strict=True)))
        return True

    def record(self, picture: Picture, place: int, lip_seconds: float) -> None:
        region = self._view.within(CROP)
        self._crop: Pixels = cv2.convertScaleAbs(picture.grey(region, CROP_SHAPE))
        if self._key_time == picture.time or picture.time - self._lips_time >= lip_seconds:
            self._edges, self._lips_time = self._find_lips(picture, region), picture.time
        lips = self._edges
        self._note_opening((lips.item(INNER_BOTTOM) - lips.item(INNER_TOP)).imag)
        turned = (self._mesh.turn_degrees - _TURN_DEGREES[0]) / (_TURN_DEGREES[1] - _TURN_DEGREES[0])
        mouth = self._crop, lips, region, self.shot, self._mesh.pose
        self.records[place] = mouth, min(max(1 - 0.9 * turned, 0.1), 1)

    def _find_lips(self, picture: Picture, region: Region) -> Floats:
        wanted = not self._lips.look(self._crop) and picture.time - self._key_time > _LEAST_KEY_SECONDS
        if wanted and (mesh := fit_mesh(picture, self.square)):
            self._anchor(picture, mesh)
        if self._key_time != picture.time:
            return self._lips.find()
        lips = region.local(self._mesh.lips).astype(np.complex64)
        self._lips.learn(lips)
        return lips

    def _note_opening(self, opening: float) -> None:
        change = 0.0 if math.isnan(self._usual_opening) else opening - self._usual_opening
        self._usual_opening = opening - change * math.exp(-self._elapsed / 0.2)
        self.movement = self.movement * math.exp(-self._elapsed / 2) + abs(change) * self._elapsed


def _settled_mesh(picture: Picture, square: Region) -> Mesh | None:
    """A first fit in a rough square is only good enough to place the square for a second."""
    mesh = fit_mesh(picture, square)
    return mesh and fit_mesh(picture, mesh.head.within(mesh.frame))


class _CloseUp:
    """A picture of a mouth alone. Its lips are not tracked: they are a ring about the crop's middle."""

    def __init__(self, region: Region) -> None:
        self._region, self._crops = region, list[Pixels]()

    def see(self, picture: Picture, _place: int) -> None:
        self._crops.append(cv2.convertScaleAbs(picture.grey(self._region, CROP_SHAPE)))

    def block(self, times: list[float], end: float) -> Frames:
        ring = -np.exp(2j * np.pi * np.arange(EDGE_POINTS) / EDGE_POINTS)
        lips = CROP_MIDDLE + MOUTH_PIXELS * np.outer([0.5, 0.4], ring.real + 0.4j * ring.imag).ravel()
        mouths = np.zeros(len(times), MOUTH)
        mouths["crop"], mouths["lips"], mouths["region"] = self._crops, lips, self._region
        self._crops = []
        return Frames(np.array(times), np.array([*times[1:], end]), np.ones(len(times), np.float32), mouths)


class _Scene:
    """Everyone in view, and which of them is read."""

    def __init__(self, tracking: Tracking) -> None:
        self._tracking = tracking
        self._present: list[_Face] = []
        self._gone: list[_Face] = []
        self._speaker: _Face | None = None
        self._shots = count()
        self._searched = self._searched_closely = -math.inf

    def see(self, picture: Picture, place: int) -> None:
        lost = [face for face in self._present if not face.follow(picture, self._tracking.key_frame_seconds)]
        self._present = [face for face in self._present if face not in lost]
        self._gone += lost
        if lost or not self._present or picture.time - self._searched >= _SEARCH_SECONDS:
            self._search(picture, closely=False)
        if not self._present and (lost or picture.time - self._searched_closely >= _CLOSE_SEARCH_SECONDS):
            self._search(picture, closely=True)
            self._searched_closely = picture.time
        for face in self._present:
            face.record(picture, place, self._tracking.lip_seconds)

    def _search(self, picture: Picture, *, closely: bool) -> None:
        self._searched = picture.time
        for square in find_faces(picture, closely=closely):
            known = any(same_face(square, face.square) for face in self._present)
            if not known and len(self._present) < MAX_FACES and (mesh := _settled_mesh(picture, square)):
                self._present.append(_Face(picture, mesh, next(self._shots)))

    def block(self, times: list[float], end: float) -> Frames:
        faces = self._gone + self._present
        mouths, clarity = np.zeros(len(times), MOUTH), np.zeros(len(times), np.float32)
        for place in range(len(times)):
            if face := self._choose([face for face in faces if place in face.records]):
                (mouths[place], clarity[place]), self._speaker = face.records[place], face
        for face in faces:
            face.records = {}
        self._gone = []
        return Frames(np.array(times), np.array([*times[1:], end]), clarity, mouths)

    def _choose(self, faces: list[_Face]) -> _Face | None:
        if (number := self._tracking.face) is not None:
            faces = sorted(faces, key=lambda face: face.head.origin.real)[number - 1 : number]
        return max(faces, key=lambda f: f.movement * (_TAKEOVER if f is self._speaker else 1), default=None)
