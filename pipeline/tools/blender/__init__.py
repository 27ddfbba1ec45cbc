"""Packing the Blender add-on.

Blender has NumPy but not visemic. So the zip is a small `visemic` package of its own, with the add-on at
its top and `visemic.data` inside it, and Blender reads tracks and makes curves with the very same code.
"""

import zipfile
from importlib.metadata import distribution
from pathlib import Path

import visemic.data
from visemic.data.errors import UsageError
from visemic.data.files.disk import File
from visemic.data.files.protection import Outputs

_LIBRARY = "webencodings"
"""`visemic.data` reads text with it. Its licence and credit are packed with it."""


def write_add_on(path: File, *, force: bool = False) -> None:
    """Write the zip that Blender installs from its Preferences."""
    path = Path(path)
    if path.suffix.lower() != ".zip":
        raise UsageError(f"{path}: Blender installs an add-on from a zip, so its name must end in .zip")
    with (
        Outputs(force=force).draft(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for name, file in _members().items():
            archive.writestr(zipfile.ZipInfo(f"visemic/{name}"), file.read_bytes(), zipfile.ZIP_DEFLATED)


def _members() -> dict[str, Path]:
    here, data = Path(__file__).parent, Path(visemic.data.__file__).parent
    members = {"__init__.py": here / "add_on.py", "keying.py": here / "keying.py"}
    for file in sorted([*data.rglob("*.py"), *data.rglob("*.tsv")]):
        members[f"data/{file.relative_to(data).as_posix()}"] = file
    for packed in distribution(_LIBRARY).files or ():
        if packed.suffix == ".py" or packed.name.startswith(("LICENSE", "METADATA")):
            members[f"libraries/{packed.as_posix()}"] = Path(packed.locate())
    return members
