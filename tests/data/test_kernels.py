import os
import subprocess
import sys

import pytest

MODULE = """
from visemic.data.kernels import kernel

@kernel()
def twice(value):
    return 2 * value
"""


@pytest.mark.parametrize("planted", [False, True], ids=["own folder", "a folder that others can write"])
def test_a_kernel_runs_where_neither_package_nor_home_can_be_written(tmp_path, planted):
    """A file in each folder's place stops root too, which permissions would not."""
    (tmp_path / "doubling.py").write_text(MODULE)
    (tmp_path / "__pycache__").touch()
    kept = tmp_path / f"visemic-kernels-{os.getuid()}"
    if planted:
        kept.mkdir()
        kept.chmod(0o777)
    places = {
        "HOME": os.devnull,
        "XDG_CACHE_HOME": os.devnull,
        "NUMBA_CACHE_DIR": "",
        "TMPDIR": str(tmp_path),
    }
    command = [sys.executable, "-c", "import doubling; print(doubling.twice(21))"]
    assert subprocess.check_output(command, cwd=tmp_path, env=os.environ | places, text=True) == "42\n"
    assert bool(list(kept.rglob("*.nbc"))) != planted


@pytest.mark.parametrize("call", ["draw_utterance('we').frames, fps=25", "[[0.0] * 8000], sample_rate=8000"])
def test_decoding_with_compiled_kernels_needs_no_scipy(call):
    program = (
        "import sys, visemic; from visemic.synthetic import draw_utterance;"
        f"visemic.decode({call}, free=True); print('scipy.linalg' in sys.modules)"
    )
    _, again = (subprocess.check_output([sys.executable, "-c", program], text=True) for _ in range(2))
    assert again == "False\n"
