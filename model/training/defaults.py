"""Settings that suit the amount of data and the network, and the limit on their size."""

import math
from collections.abc import Sequence

from ..checks import require
from .layer_spec import LayerSpec

MAX_BATCH_ELEMENTS = 2**29  # in all of a batch's layers; each takes several floats
_FEW_SAMPLES = 5000


def default_layers(samples: int) -> str:
    return "128,128" if samples < _FEW_SAMPLES else "256,256,256"


def default_batch_size(samples: int, specs: Sequence[LayerSpec]) -> int:
    """Large enough for quick products, and small enough to leave an epoch several steps."""
    return min(256 if specs[0].kind == "dense" else 64, max(samples // 10, 16))


def default_epochs(samples: int, specs: Sequence[LayerSpec]) -> int:
    """Up to about 3 million samples for a dense network, and 1 million for a convolutional one."""
    seen = 3_000_000 if specs[0].kind == "dense" else 1_000_000
    return min(max(round(seen / samples), 10), 100 if samples < _FEW_SAMPLES else 50)


def require_memory(specs: Sequence[LayerSpec], batch_size: int) -> None:
    shapes = [specs[0].input_shape, *(spec.output_shape for spec in specs)]
    elements = batch_size * sum(map(math.prod, shapes))
    require(
        elements <= MAX_BATCH_ELEMENTS,
        f"a batch of {batch_size:,} makes {elements:,} values, past the limit of "
        f"{MAX_BATCH_ELEMENTS:,}; use a smaller --batch-size or fewer filters",
    )
