import io
import zipfile
from dataclasses import dataclass

import numpy as np
import pytest

from visemic.data.errors import InputError
from visemic.data.files import archive
from visemic.data.files.archive import flatten, read_archive, rebuild, write_archive


@dataclass(frozen=True)
class Layer:
    weights: np.ndarray
    gain: float


@dataclass(frozen=True)
class Stack:
    layers: tuple[Layer, ...]
    names: dict[str, str]
    spare: Layer | None


STACK = Stack((Layer(np.arange(6.0).reshape(2, 3).T, 0.5), Layer(np.array([-np.inf]), 2)), {"č": "x"}, None)


def test_a_tree_round_trips_and_numpy_reads_it_without_pickle(tmp_path):
    arrays = {}
    write_archive(tmp_path / "a.npz", flatten(STACK, arrays), arrays)
    assert repr(rebuild(Stack, *read_archive(tmp_path / "a.npz"))) == repr(STACK)
    assert np.load(tmp_path / "a.npz")["layers.0.weights"].tolist() == [[0, 3], [1, 4], [2, 5]]


@pytest.mark.parametrize(("weights", "gain"), [([np.nan], 1), (["text"], 1), ([1.0], "1"), ([1.0], None)])
def test_a_misfit_is_refused(weights, gain):
    with pytest.raises(ValueError):
        rebuild(Layer, {"weights": "w", "gain": gain}, {"w": np.array(weights)})


def test_a_pickle_is_never_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    write_archive(tmp_path / "a.npz", {}, {"w": np.array([Touch()])})
    with pytest.raises(InputError, match="not a visemic model"):
        read_archive(tmp_path / "a.npz")
    assert not (tmp_path / "ran").exists()


def test_a_stated_shape_allocates_nothing(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as file:
        file.writestr("header.npy", header.getvalue())
    with pytest.raises(InputError, match="damaged"):
        read_archive(tmp_path / "a.npz")


def test_the_size_limit_is_on_what_it_unpacks_to(tmp_path, monkeypatch):
    write_archive(tmp_path / "a.npz", {}, {"w": np.zeros(10**5)})
    monkeypatch.setattr(archive, "MAX_BYTES", 10**5)
    with pytest.raises(InputError, match="more than the limit"):
        read_archive(tmp_path / "a.npz")
