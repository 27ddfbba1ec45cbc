"""Choosing where output goes: standard output, one file, or a file for each input in a folder."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from visemic.data.errors import UsageError, logging_failure
from visemic.data.files.disk import utf8
from visemic.data.files.protection import Outputs
from visemic.data.files.stale import kept_current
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

    def kept_current(self, inputs: Sequence[Path]) -> AbstractContextManager[None]:
        """Wrap a run, so that a folder of outputs holds nothing stale from `inputs` afterwards."""
        return nullcontext() if self.is_file or self.printed else kept_current(self.path, inputs)


def write_tree(fill: Callable[[Path], object], folder: Path, outputs: Outputs) -> None:
    """Let `fill` write many files in a scratch folder, and copy each into `folder` by the rule."""
    with TemporaryDirectory(prefix="visemic-") as scratch:
        fill(Path(scratch))
        for file in sorted(filter(Path.is_file, Path(scratch).rglob("*"))):
            with logging_failure():
                outputs.write(folder / file.relative_to(scratch), file.read_bytes())


def print_text(text: str) -> None:
    """Write UTF-8 to standard output, whatever the locale."""
    rest = memoryview(utf8(text))
    while rest:  # an unbuffered stream may take only a part
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()
