"""MediaPipe's face detector and face mesh.

The two networks run on LiteRT directly. MediaPipe's own graph takes seconds
to import, three times as long on each frame, and remembers the previous clip's face.
"""

import os
import threading
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.errors import VisemicError
from visemic.stages.face_models import DETECTOR, FOLDER_VARIABLE, MESH, FaceModel, read_face_model
from visemic.stages.video import Picture, Region

OUTER_LIP = (61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291, 375, 321, 405, 314, 17, 84, 181, 91, 146)
INNER_LIP = (78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308, 324, 318, 402, 317, 14, 87, 178, 88, 95)
"""Each edge runs clockwise from the corner on the picture's left."""
_EYE_CORNERS = (33, 263)
_FOREHEAD_AND_CHIN = (10, 152)
_NOSE_BASE = [2, 98, 327]

_SIDE = 192
_ANCHOR_STRIDE = 4
_MARGIN = 1.5
"""The mesh expects a square this many times the size of the face."""

_networks = threading.local()
_loading = threading.Lock()


class Mesh:
    """The landmarks of one face, in the upright picture's pixels."""

    def __init__(self, points: Floats, depths: Floats) -> None:
        left, right = _EYE_CORNERS
        eye_line, eye_depth = complex(points[right] - points[left]), float(depths[right] - depths[left])
        self.turn_degrees = float(np.degrees(np.arctan2(abs(eye_depth), abs(eye_line))))
        self.lips = points[[*OUTER_LIP, *INNER_LIP]]
        roll = eye_line / abs(eye_line)
        self.head = Region(complex(points[_NOSE_BASE].mean()), roll * abs(complex(abs(eye_line), eye_depth)))
        """Its origin is the base of the nose and its unit the eyes' span, whichever way the head turns."""
        forehead, chin = _FOREHEAD_AND_CHIN
        down = complex(abs(points[chin] - points[forehead]), depths[chin] - depths[forehead])
        jaw = complex(abs(points[chin] - self.head.origin), depths[chin] - depths[_NOSE_BASE].mean())
        angles = np.arctan2(eye_depth, abs(eye_line)), np.angle(down), np.angle(roll)
        self.pose = (*np.degrees(angles).tolist(), abs(jaw) / abs(self.head.unit))
        """Yaw, pitch and roll in degrees, then the distance from the nose to the chin in eye spans."""
        local = self.head.local(points)
        low, high = complex(local.real.min(), local.imag.min()), complex(local.real.max(), local.imag.max())
        self.frame = Region((low + high) / 2, _MARGIN * max((high - low).real, (high - low).imag))
        """The centre and side of the square in which to look next time, in the head's coordinates."""


def fit_mesh(picture: Picture, square: Region) -> Mesh | None:
    """The face in the square with this centre and side, or None if it holds none."""
    patch = _pixels_of(square)
    landmarks, presence = _run(MESH, picture.rgb(patch, _SIDE))
    if presence.item() < 0:
        return None
    x, y, z = landmarks.reshape(-1, 3).T.astype(float)
    return Mesh(patch.place(x + 1j * y - (0.5 + 0.5j)), z * abs(patch.unit))


def find_faces(picture: Picture, *, closely: bool = False) -> list[Region]:
    """A square for `fit_mesh` around each likely face. Looking `closely` finds those of a wide shot."""
    faces: list[Region] = []
    for view in _tiles(picture.size) if closely else [Region(picture.size / 2, _longer(picture.size))]:
        patch = _pixels_of(view)
        image = 2 * picture.rgb(patch, _SIDE) - 1
        _blank_outside(image, patch, picture.size)
        boxes, scores = _run(DETECTOR, image)
        likely = np.flatnonzero(scores.ravel() > 0)
        for anchor in likely[np.argsort(-scores.ravel()[likely], kind="stable")]:
            row, column = divmod(int(anchor), _SIDE // _ANCHOR_STRIDE)
            centre, size, one_eye, other_eye = boxes[0, anchor, :8].astype(float).view(complex)
            centre += _ANCHOR_STRIDE * complex(column + 0.5, row + 0.5)
            roll = np.exp(1j * np.angle(other_eye - one_eye))
            face = patch.within(Region(complex(centre), complex(_MARGIN * _longer(size) * roll)))
            if abs(face.unit) > 1 and not any(same_face(face, other) for other in faces):
                faces.append(face)
    return faces


def same_face(square: Region, other: Region) -> bool:
    """Whether two squares are centred on one face."""
    return abs(square.origin - other.origin) < 0.3 * max(abs(square.unit), abs(other.unit))


def _longer(size: complex) -> float:
    return max(size.real, size.imag)


def _tiles(size: complex) -> Iterator[Region]:
    side = _longer(size) / 3
    across, down = (np.linspace(0, end, int(end / side * 1.5) + 2)[1:-1] for end in (size.real, size.imag))
    for x, y in product(across, down):
        yield Region(complex(x, y), 1.2 * side)


def _pixels_of(square: Region) -> Region:
    return square.within(Region((0.5 / _SIDE - 0.5) * (1 + 1j), 1 / _SIDE))


def _blank_outside(image: Floats, patch: Region, size: complex) -> None:
    """The detector was trained on black bars, where sampling repeats the border."""
    steps = np.arange(_SIDE) * patch.unit.real
    x, y = patch.origin.real + steps, patch.origin.imag + steps
    image[:, (x < 0) | (x > size.real)] = -1
    image[(y < 0) | (y > size.imag)] = -1


def _run(model: FaceModel, image: Floats) -> list[Floats]:
    if model.name not in vars(_networks):
        vars(_networks)[model.name] = _load(model)
    network, entry, exits = vars(_networks)[model.name]
    network.set_tensor(entry, image[None])
    network.invoke()
    return [network.get_tensor(index) for index in exits]


def _load(model: FaceModel) -> tuple[object, int, list[int]]:
    from ai_edge_litert.interpreter import Interpreter

    content = read_face_model(model)
    with _loading, Path(os.devnull).open("w") as nowhere:
        # LiteRT announces itself on standard error and has no switch for it.
        standard_error = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            network = Interpreter(model_content=content, num_threads=1)
            network.allocate_tensors()
        except ValueError as error:
            raise VisemicError(f"{model.name} in {FOLDER_VARIABLE} is not MediaPipe's model") from error
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
    exits = [output["index"] for output in network.get_output_details()]
    return network, network.get_input_details()[0]["index"], exits
