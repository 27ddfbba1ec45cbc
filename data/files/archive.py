"""A tree of frozen dataclasses as one NPZ file of plain arrays and JSON. Reading one runs no code."""

from __future__ import annotations

import io
import json
import math
import zipfile
import zlib
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from visemic.data.errors import InputError
from visemic.data.files.disk import atomic

MAX_BYTES = 1 << 30
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, RuntimeError, OSError)
"""What the zip and NPY readers raise on a damaged file."""

Record = TypeVar("Record")
Arrays = dict[str, np.ndarray]


def flatten(value: Any, arrays: Arrays, name: str = "") -> Any:
    """`value` as JSON, with each array moved to `arrays` and replaced by its name there."""
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return name
    if is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
        return {key: flatten(part, arrays, f"{name}.{key}".lstrip(".")) for key, part in parts.items()}
    if isinstance(value, tuple):
        return [flatten(part, arrays, f"{name}.{number}") for number, part in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def rebuild(kind: type[Record], tree: Any, arrays: Arrays) -> Record:
    """The inverse of `flatten`, led by the type annotations. Raises ValueError or KeyError on a misfit."""
    origin, parts = get_origin(kind) or kind, get_args(kind)
    value: Any
    if origin in (Union, UnionType):
        value = None if tree is None else rebuild(parts[0], tree, arrays)
    elif origin is np.ndarray and isinstance(tree, str):
        value = arrays[tree]
        if value.dtype.kind not in "biuf" or np.isnan(value).any() or np.isposinf(value).any():
            raise ValueError(f"{tree} holds something other than numbers")
    elif is_dataclass(kind) and isinstance(tree, dict):
        hints = get_type_hints(kind)
        value = kind(
            **{field.name: rebuild(hints[field.name], tree[field.name], arrays) for field in fields(kind)}
        )
    elif origin is tuple and isinstance(tree, list):
        kinds = [parts[0]] * len(tree) if parts[-1] is ... else parts
        value = tuple(rebuild(part_kind, part, arrays) for part_kind, part in zip(kinds, tree, strict=True))
    elif origin is dict and isinstance(tree, dict):
        value = {key: rebuild(parts[1], part, arrays) for key, part in tree.items()}
    elif origin in (str, bool, int, float) and isinstance(tree, (int, float) if origin is float else origin):
        value = tree
    else:
        raise ValueError(f"got {type(tree).__name__}, wanted {getattr(origin, '__name__', origin)}")
    return value


def write_archive(path: Path, header: dict[str, Any], arrays: Arrays) -> None:
    """Write a JSON header and named arrays as one compressed file."""
    members: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays}
    with atomic(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **members)


def read_archive(path: Path) -> tuple[dict[str, Any], Arrays]:
    """Read back the header and the arrays that `write_archive` wrote."""
    if not path.is_file():
        raise InputError(path, "no such file")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(path, "unpacks to more than the limit of 1 GiB for a model")
            arrays = {name.removesuffix(".npy"): read_member(archive, name) for name in archive.namelist()}
        return dict(json.loads(arrays.pop("header").tobytes())), arrays
    except DAMAGE as error:
        raise InputError(path, "is not a visemic model, or is damaged") from error


def read_member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """Checksummed before it is parsed, and never allocating more than the member holds."""
    data = archive.read(name)
    file = io.BytesIO(data)
    np.lib.format.read_magic(file)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
    values = np.frombuffer(data, dtype, math.prod(shape), file.tell())
    return values.reshape(shape, order="F" if fortran_order else "C").copy()
