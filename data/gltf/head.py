"""A simple head whose mouth has a morph target for each viseme, for when the user gives no avatar.

Every part is a surface of rings: an array of (rings, points, 3), with x to the right, y up and z toward
the viewer, in units of half the head's width.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.gltf.document import INDICES, VERTICES, Document
from visemic.data.language.inventory import MPEG4, SILENCE_NAME
from visemic.data.mouths import MOUTHS, Mouth
from visemic.data.rigs import load_rig

_METRES = 0.08
_HEIGHT, _MOUTH_Y = 1.25, -0.5
_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_COS, _SIN = np.cos(_ANGLES), np.sin(_ANGLES)
_COLOURS = {
    "skin": (0.76, 0.44, 0.29),
    "lips": (0.48, 0.11, 0.11),
    "throat": (0.03, 0.004, 0.007),
    "teeth": (0.87, 0.84, 0.76),
    "tongue": (0.67, 0.16, 0.19),
    "eyes": (0.03, 0.02, 0.015),
}
"""These are linear RGB, as glTF wants."""

Parts = list[tuple[str, Floats]]
"""Each part has the name of its colour, and its surface."""


def head_document() -> Document:
    """Build the head. Its morph targets have the names of the `oculus` rig."""
    document = Document({"asset": {"version": "2.0", "generator": "visemic"}, "scene": 0})
    for name, colour in _COLOURS.items():
        surface = {"baseColorFactor": [*colour, 1], "metallicFactor": 0, "roughnessFactor": 0.7}
        document.add("materials", {"name": name, "pbrMetallicRoughness": surface, "doubleSided": True})
    shapes = [_moving_parts(MOUTHS[name]) for name in MPEG4]
    mouth = _mesh(document, _moving_parts(MOUTHS[SILENCE_NAME]), shapes)
    mouth["extras"] = {"targetNames": list(load_rig("oculus").shapes)}
    meshes = {"Mouth": mouth, "Head": _mesh(document, _still_parts(), [])}
    nodes = [
        document.add("nodes", {"name": name, "mesh": document.add("meshes", mesh | {"name": name})})
        for name, mesh in meshes.items()
    ]
    document.add("scenes", {"nodes": nodes})
    return document


def _mesh(document: Document, parts: Parts, shapes: list[Parts]) -> dict[str, Any]:
    def vectors(surface: Floats) -> int:
        return document.add_array(surface.reshape(-1, 3), VERTICES)

    primitives = []
    for place, (colour, surface) in enumerate(parts):
        primitive: dict[str, Any] = {
            "attributes": {"POSITION": vectors(_METRES * surface), "NORMAL": vectors(_normals(surface))},
            "indices": document.add_array(_triangles(len(surface)), INDICES),
            "material": list(_COLOURS).index(colour),
        }
        if shapes:
            moves = [_METRES * (shape[place][1] - surface) for shape in shapes]
            primitive["targets"] = [{"POSITION": vectors(move)} for move in moves]
        primitives.append(primitive)
    return {"primitives": primitives}


def _triangles(rings: int) -> Floats:
    corners = np.arange(rings * len(_ANGLES)).reshape(rings, -1)
    inner, outer = corners[:-1], corners[1:]
    inner_next, outer_next = np.roll(inner, -1, axis=1), np.roll(outer, -1, axis=1)
    return np.stack([inner, outer, outer_next, inner, outer_next, inner_next], axis=2).ravel()


def _normals(surface: Floats) -> Floats:
    """A point's normal is the mean of its triangles', weighted by their areas."""
    points, triangles = surface.reshape(-1, 3), _triangles(len(surface)).reshape(-1, 3)
    first, second, third = points[triangles.T]
    normals = np.zeros_like(points)
    np.add.at(normals, triangles, np.cross(second - first, third - first)[:, None])
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)


def _on_face(x: Floats, y: Floats, lift: float | Floats = 0.0) -> Floats:
    """Place a ring on the front of the head, or `lift` before it."""
    depth = np.sqrt(np.maximum(1 - x**2 - (y / _HEIGHT) ** 2, 0))
    return np.column_stack([x, y, depth + lift])


def _ball(centre: tuple[float, ...], radii: tuple[float, ...], first_latitude: float = 0.01) -> Floats:
    """Make an ellipsoid, from the pole that faces the viewer or from a latitude behind it."""
    latitudes = np.linspace(first_latitude, np.pi - 0.01, 7)[:, None]
    axes = np.sin(latitudes) * _COS, np.sin(latitudes) * _SIN, np.cos(latitudes) + 0 * _COS
    return np.stack(axes, axis=2) * radii + centre


def _still_parts() -> Parts:
    eyes = [("eyes", _ball((side * 0.36, 0.3, 0.87), (0.085, 0.11, 0.06))) for side in (-1, 1)]
    nose = _ball((0, -0.03, 0.98), (0.13, 0.15, 0.16))
    return [("skin", _ball((0, 0, 0), (1, _HEIGHT, 1), np.pi / 2)), ("skin", nose), *eyes]


def _moving_parts(mouth: Mouth) -> Parts:
    bulge = np.sign(_SIN) * np.abs(_SIN) ** (1.6 - 0.6 * mouth.rounding)
    lower = _SIN < -1e-9
    corners = _MOUTH_Y - 0.25 * mouth.opening
    inner_x = (mouth.half_width - 0.02 - 0.6 * mouth.lip * mouth.rounding) * _COS
    inner_y = corners + mouth.opening * bulge * np.where(lower, 0.55, 0.45)
    outer_x = (mouth.half_width + 0.01) * _COS
    outer_y = inner_y + mouth.lip * bulge * np.where(lower, 1.25 - 0.7 * mouth.tuck, 1)

    pout = (0.02 + 0.1 * mouth.rounding) - 0.09 * mouth.tuck * lower * np.abs(bulge)
    swell = 0.55 * mouth.lip * np.abs(bulge)
    profile = [(0.0, -0.02), (0.0, pout), (0.25, pout + swell), (0.65, 0.8 * pout + swell), (1.0, 0.3 * pout)]
    lips = [_on_face(_mix(inner_x, outer_x, out), _mix(inner_y, outer_y, out), lift) for out, lift in profile]

    steps = np.sin(np.linspace(0, np.pi / 2, 10)[1:]) ** 1.5
    skin = [_on_face(_mix(outer_x, _COS, out), _mix(outer_y, _HEIGHT * _SIN, out)) for out in steps]
    back = np.array([0, corners, 0.1])
    cheeks = _on_face(outer_x, corners + (0.12 + 0.55 * mouth.opening) * _SIN, -0.25)
    throat = [_mix(back, cheeks, 0.01), cheeks, lips[0]]
    surfaces = {"skin": [lips[-1], *skin], "lips": lips, "throat": throat}
    inside = _teeth_and_tongue(mouth, top=inner_y.max(), bottom=inner_y.min())
    return [*((colour, np.array(rings)) for colour, rings in surfaces.items()), *inside]


def _teeth_and_tongue(mouth: Mouth, top: float, bottom: float) -> Parts:
    def teeth(root: float, edge: float, behind: float) -> Floats:
        x = 0.3 * _COS
        return np.array([_on_face(x, np.full_like(x, y), 0.02 * _SIN - behind) for y in (root, edge)])

    upper = teeth(top + 0.06, top + 0.01 - 0.08 * mouth.upper_teeth, 0.06)
    lower = teeth(bottom - 0.05, bottom - 0.01 + 0.06 * mouth.lower_teeth, 0.08)
    height = _mix(bottom - 0.03, top - 0.08, mouth.tongue)
    _, _, front = _on_face(np.zeros(1), np.array([height]))[0]
    tongue = _ball((0, height, front - 0.31 + 0.17 * mouth.tongue_out), (0.19, 0.055, 0.2))
    return [("teeth", upper), ("teeth", lower), ("tongue", tongue)]


def _mix(first: Any, second: Any, share: float) -> Any:
    return first + share * (second - first)
