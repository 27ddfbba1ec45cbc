"""Finding which morph targets of an avatar a rig's shapes move."""

from __future__ import annotations

import logging
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.errors import InputError
from visemic.data.gltf.document import Document
from visemic.data.rigs import RIGS, Rig, guess_rig, load_rig

_OLD_PRESETS = {"a": "aa", "i": "ih", "u": "ou", "e": "ee", "o": "oh"}
"""VRM 0's names for the vowels of VRM 1."""

log = logging.getLogger("visemic")


class _Bind(NamedTuple):
    """One morph target of one node, and how far a shape at full weight moves it."""

    node: int
    target: int
    weight: float = 1.0


_Shapes = dict[str, list[_Bind]]
"""The shapes of one mesh by name, or the vowel expressions of a VRM."""


class Channel(NamedTuple):
    """A node whose mesh speaks. Its weights are `resting` plus the rig's weights times `mixing`."""

    node: int
    resting: Floats
    """(targets,) the avatar's own weights for the targets that speech leaves alone, and 0 for the others."""
    mixing: Floats
    """(the rig's shapes, targets)"""


def is_vrm(document: Document) -> bool:
    """Whether the document is a VRM avatar of either version."""
    return bool({"VRM", "VRMC_vrm"} & set(document.tree.get("extensions", ())))


def speaking_channels(document: Document, rig: Rig | None, path: Path) -> tuple[Rig, list[Channel]]:
    """Match a rig, or the one that fits best, to the avatar's morph targets. `path` is for messages."""
    try:
        meshes, vowels = _named_targets(document.tree), _vowel_expressions(document.tree)
        names = [name for shapes in (vowels, *meshes) for name in shapes]
        chosen = rig or guess_rig(names)
        if not chosen or not chosen.match(names):
            raise InputError(path, _why_unmatched(names, rig))
        _warn_of_missing_shapes(chosen, names, path)
        # An expression moves the meshes' own targets, so only the one or the others may be driven.
        by_expression = vowels and (
            chosen is load_rig("vrm") or not any(chosen.match([*mesh]) for mesh in meshes)
        )
        return chosen, _channels(document.tree, chosen, [vowels] if by_expression else meshes)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(path, "its meshes or expressions are damaged; export the model again") from error


def _why_unmatched(names: list[str], rig: Rig | None) -> str:
    if not names:
        return "has no named morph targets; export the model with its shape keys"
    listed = ", ".join(names[:8]) + (", …" if len(names) > 8 else "")
    if rig:
        return f"has none of the shapes of the rig {rig.name}; its morph targets are {listed}"
    return f"its morph targets ({listed}) fit no rig that is built in; give --rig a table of your own"


def _warn_of_missing_shapes(rig: Rig, names: list[str], path: Path) -> None:
    """Few avatars have all of a bundled rig, but in a user's own table a missing shape is a slip."""
    found = set(rig.match(names).values())
    missing = [shape for n, shape in enumerate(rig.shapes) if n not in found and rig.weights[:, n].any()]
    if missing and rig not in map(load_rig, RIGS):
        log.warning("%s: has no morph target named %s", path, ", ".join(map(repr, missing)))


def _mesh_nodes(tree: dict[str, Any]) -> dict[int, int]:
    return {number: node["mesh"] for number, node in enumerate(tree.get("nodes", [])) if "mesh" in node}


def _named_targets(tree: dict[str, Any]) -> list[_Shapes]:
    """glTF has no field for the names. Exporters put them in the mesh's extras, or its first primitive's."""
    meshes = []
    for node, number in _mesh_nodes(tree).items():
        mesh = tree["meshes"][number]
        extras = [holder.get("extras") for holder in (mesh, mesh["primitives"][0])]
        lists = [extra["targetNames"] for extra in extras if type(extra) is dict and "targetNames" in extra]
        names = lists[0][: _target_count(mesh)] if lists else []
        meshes.append({str(name): [_Bind(node, target)] for target, name in enumerate(names)})
    return meshes


def _vowel_expressions(tree: dict[str, Any]) -> _Shapes:
    """A VRM says itself which targets make each vowel. Version 0 names meshes, and counts weights to 100."""
    extensions, binds = tree.get("extensions", {}), defaultdict(list)
    if "VRMC_vrm" in extensions:
        presets = extensions["VRMC_vrm"].get("expressions", {}).get("preset", {})
        for vowel in _OLD_PRESETS.values():
            for bind in presets.get(vowel, {}).get("morphTargetBinds", []):
                binds[vowel].append(_Bind(bind["node"], bind["index"], bind["weight"]))
        return binds
    for group in extensions.get("VRM", {}).get("blendShapeMaster", {}).get("blendShapeGroups", []):
        if vowel := _OLD_PRESETS.get(group.get("presetName"), ""):
            for bind in group.get("binds", []):
                nodes = [node for node, mesh in _mesh_nodes(tree).items() if mesh == bind["mesh"]]
                binds[vowel] += [_Bind(node, bind["index"], bind["weight"] / 100) for node in nodes]
    return binds


def _target_count(mesh: dict[str, Any]) -> int:
    return len(mesh["primitives"][0].get("targets", []))


def _channels(tree: dict[str, Any], rig: Rig, groups: list[_Shapes]) -> list[Channel]:
    channels: dict[int, Channel] = {}
    matched = [(shapes[name], column) for shapes in groups for name, column in rig.match([*shapes]).items()]
    for binds, column in matched:
        for node, target, weight in binds:
            if node not in channels:
                resting = _own_weights(tree, node)
                channels[node] = Channel(node, resting, np.zeros((len(rig.shapes), len(resting))))
            channels[node].resting[target] = 0
            channels[node].mixing[column, target] += weight
    return list(channels.values())


def _own_weights(tree: dict[str, Any], number: int) -> Floats:
    node = tree["nodes"][number]
    mesh = tree["meshes"][node["mesh"]]
    count = _target_count(mesh)
    return np.array(node.get("weights") or mesh.get("weights") or [0] * count, float).reshape(count)
