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
