"""Names for the kinds of array that pass between modules. Docstrings give the shapes."""

from typing import Any

import numpy as np

# Not NDArray: from NumPy 2.5 on, that alias hides the class which `rebuild` looks for in a model's fields.
Floats = np.ndarray[Any, np.dtype[Any]]
Ints = Floats
Flags = Floats
Pixels = Floats
