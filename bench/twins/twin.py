"""An operation beside its twin in scipy, scikit-image or NumPy."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True)
class Twin:
    operation: str
    parameters: Mapping[str, object]
    peer: Callable[..., Any]  # takes the inputs as arrays
    # Of the nuclei phantom: image (uint16), floats (float32), mask (uint8), labels, seeds, shifted (labels, moved);
    # bytes (uint8), lowered (the image less 300), cells (labels that fill it), skeleton,
    # dx and dy (smooth displacements); or a small kernel or a large kernel.
    inputs: tuple[str, ...] = ("floats",)
    # The largest difference allowed, relative to the peer's largest value; or a function that checks both results.
    agreement: float | Callable[[NDArray[Any], Any], None] = field(default=0.0)
    target: float = 1  # the least lead over the peer
