import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
HOMES = {
    "pipeline": "visemic",
    "data": "visemic/data",
    "stages": "visemic/stages",
    "models": "visemic/models",
}


def test_the_wheel_holds_every_file_under_one_name(tmp_path):
    wanted = set()
    for folder, home in HOMES.items():
        copy = shutil.copytree(
            ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__", ".*")
        )
        wanted |= {
            f"{home}/{path.relative_to(copy).as_posix()}" for path in copy.rglob("*") if path.is_file()
        }
    wanted = {name for name in wanted if not name.startswith("visemic/recipes/")}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True)
    (wheel,) = (tmp_path / "dist").iterdir()
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == wanted
    assert {"visemic/models/pretrained/lips.npz", "visemic/models/pretrained/speech.npz"} <= wanted


def test_without_libgl_one_line_says_what_to_install(tmp_path):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    command = [sys.executable, "-m", "visemic", "decode", "--from", "video", "--no-cache", "cv2.py"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    (line,) = run.stderr.splitlines()
    assert run.returncode == 1 and "apt-get install libgl1" in line
