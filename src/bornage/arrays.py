"""Type aliases for the NumPy arrays that pass between stages."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]
Floats: TypeAlias = NDArray[np.floating[Any]]
Places: TypeAlias = NDArray[np.complex128]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Geometries: TypeAlias = NDArray[np.object_]
