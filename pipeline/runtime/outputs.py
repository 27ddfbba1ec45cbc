"""Choosing where output goes: standard output, one file, or a file for each input in a folder."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from visemic.data.errors import UsageError
from visemic.runtime.inputs import is_one_file

DEFAULT_FOLDER = "out"


@dataclass(frozen=True)
class Destination:
    """What `-o` means for some inputs."""

    path: Path
    is_file: bool = False
    printed: bool = False
    """There is one input and no `-o`. Text is then printed, and anything else goes in the folder."""

    @staticmethod
    def choose(output: str | None, inputs: Sequence[Path], *, known_suffix: bool) -> Destination:
        """Read `-o`. `known_suffix` says that it ends as the name of an output does."""
        alone = is_one_file(inputs)
        if not output:
            return Destination(Path(DEFAULT_FOLDER), printed=alone)
        path = Path(output)
        if output.endswith(("/", os.sep)) or path.is_dir():
            return Destination(path)
        is_file = path.exists() or known_suffix or (alone and bool(path.suffix))
        if is_file and not alone:
            raise UsageError(f"{path}: several inputs need a folder, not a file")
        return Destination(path, is_file)

    def file_for(self, name: str, suffix: str) -> Path:
        """Where the output of the input `name` belongs."""
        return self.path if self.is_file else self.path / (name + suffix)


def print_text(text: str) -> None:
    """Write UTF-8 to standard output, whatever the locale."""
    rest = memoryview(text.encode(errors="backslashreplace"))
    while rest:  # an unbuffered stream may take only a part
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()
