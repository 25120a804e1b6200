"""Type aliases shared by every layer."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]
Labels = NDArray[np.int8]  # group codes, a set of them to a row
