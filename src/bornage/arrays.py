"""Type aliases for the NumPy arrays that pass between stages, and the base of tables made of them."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]
Floats: TypeAlias = NDArray[np.floating[Any]]
Places: TypeAlias = NDArray[np.complex128]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Geometries: TypeAlias = NDArray[np.object_]


@dataclass(frozen=True)
class Columns:
    """Tables derive from this if their fields are arrays of one length, which are empty by default."""

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        """Concatenate several tables."""
        parts = [cls(), *parts]
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: Mask | Ints) -> Self:
        return type(self)(*(getattr(self, each.name)[rows] for each in fields(self)))
