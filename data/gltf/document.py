"""A glTF document with one buffer: reading a binary file, adding arrays, and writing it in either form."""

from __future__ import annotations

import base64
import json
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.errors import InputError
from visemic.data.files.disk import file_errors

VERTICES, INDICES = 34962, 34963
"""What a buffer view is for, by OpenGL's numbers."""
_COMPONENTS = {"<f4": 5126, "<u2": 5123}
_HEADER, _CHUNK = struct.Struct("<4sII"), struct.Struct("<I4s")
_MAGIC, _VERSION, _JSON, _BINARY = b"glTF", 2, b"JSON", b"BIN\0"
_LISTS = ("accessors", "animations", "buffers", "bufferViews", "images", "meshes", "nodes")


@dataclass
class Document:
    """The JSON of a glTF file, and the bytes of its first buffer."""

    tree: dict[str, Any]
    buffer: bytearray = field(default_factory=bytearray)

    @staticmethod
    def read(path: Path) -> Document:
        """Read a `.glb` or a `.vrm`, which is the same kind of file."""
        with file_errors(path):
            content = path.read_bytes()
        if content[:8] != _HEADER.pack(_MAGIC, _VERSION, 0)[:8]:
            raise InputError(path, "is not binary glTF 2.0; export the model as a .glb or a .vrm")
        try:
            text, place = _chunk(content, _HEADER.size, _JSON)
            buffer = _chunk(content, place, _BINARY)[0] if place < len(content) else b""
            tree = json.loads(text)
            if not all(type(entry) is dict for name in _LISTS for entry in tree.get(name, [])):
                raise ValueError("a list holds something that is no object")
            if "uri" in tree["buffers"][0]:
                raise InputError(path, "keeps its meshes in another file; export the model as one .glb")
        except (struct.error, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(path, "is damaged or cut short; export the model again") from error
        return Document(tree, bytearray(buffer))

    def copy(self) -> Document:
        """Give a document that can be added to without changing this one."""
        tree = {name: list(value) if name in _LISTS else value for name, value in self.tree.items()}
        return Document(tree, self.buffer.copy())

    def add(self, name: str, entry: dict[str, Any]) -> int:
        """Append an entry to one of the document's lists, and give its index."""
        self.tree.setdefault(name, []).append(entry)
        return len(self.tree[name]) - 1

    def add_array(self, array: Floats, target: int | None = None) -> int:
        """Store (count,) numbers or (count, 3) vectors, and give the index of their accessor."""
        stored = np.ascontiguousarray(array, "<u2" if target == INDICES else "<f4")
        self.buffer += bytes(-len(self.buffer) % 4)
        view = {"buffer": 0, "byteOffset": len(self.buffer), "byteLength": stored.nbytes}
        self.buffer += stored.tobytes()
        columns = stored.reshape(len(stored), -1)
        accessor = {
            "bufferView": self.add("bufferViews", view | ({"target": target} if target else {})),
            "componentType": _COMPONENTS[stored.dtype.str],
            "count": len(stored),
            "type": "SCALAR" if stored.ndim == 1 else "VEC3",
            "min": columns.min(axis=0).tolist(),
            "max": columns.max(axis=0).tolist(),
        }
        return self.add("accessors", accessor)

    def as_binary(self) -> bytes:
        """Write the bytes of a `.glb`."""
        text = self._json({}).encode()
        chunks = b""
        for kind, content, filler in ((_JSON, text, b" "), (_BINARY, bytes(self.buffer), b"\0")):
            padded = content + filler * (-len(content) % 4)
            chunks += _CHUNK.pack(len(padded), kind) + padded
        return _HEADER.pack(_MAGIC, _VERSION, _HEADER.size + len(chunks)) + chunks

    def as_text(self) -> str:
        """Write the text of a `.gltf` that needs no other file."""
        encoded = base64.b64encode(self.buffer).decode()
        return self._json({"uri": f"data:application/octet-stream;base64,{encoded}"}) + "\n"

    def _json(self, buffer_fields: dict[str, str]) -> str:
        first, *others = self.tree.get("buffers", [{}])
        buffers = [first | {"byteLength": len(self.buffer)} | buffer_fields, *others]
        return json.dumps(self.tree | {"buffers": buffers}, separators=(",", ":"))


def _chunk(content: bytes, place: int, kind: bytes) -> tuple[bytes, int]:
    """Give the chunk that starts at `place`, and the place of the next."""
    size, found = _CHUNK.unpack_from(content, place)
    start = place + _CHUNK.size
    if found != kind or start + size > len(content):
        raise ValueError("a chunk is missing or cut short")
    return content[start : start + size], start + size
