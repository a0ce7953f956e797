"""The golden model: the bits that every other form of a network must give."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .layers import Conv
from .network import Network


@dataclass(frozen=True)
class Result:
    """What a network gives for a batch."""

    outputs: NDArray[Any]  # [sample, output]: int32 scores, or int8 -1 and +1
    classes: NDArray[np.int64]  # [sample]
    layers: tuple[NDArray[Any], ...] = ()  # on request: [sample, height, width, channel] a layer


def run(network: Network, raw: Any, *, layers: bool = False, threads: int | None = None) -> Result:
    """Run a batch of raw samples."""
    return run_coded(network, network.coding.encode(raw), layers=layers, threads=threads)


def run_coded(
    network: Network, coded: Any, *, layers: bool = False, threads: int | None = None
) -> Result:
    """Run a batch of coded samples."""
    values = np.asarray(coded).reshape(-1, *network.shapes[0])
    seen = []
    for index, layer in enumerate(network.layers):
        margins = ((0, 0), layer.padding[:2], layer.padding[2:], (0, 0))
        fill = layer.pad_value if isinstance(layer, Conv) else 0
        padded = np.pad(values, margins, constant_values=fill)
        windows = sliding_window_view(padded, layer.kernel, (1, 2))
        windows = windows[:, :: layer.stride[0], :: layer.stride[1]]
        if isinstance(layer, Conv):
            sums = np.tensordot(windows, layer.weights.astype(float), ((4, 5, 3), (1, 2, 3)))
            values = sums.astype(np.int32) - layer.thresholds[:, 0]
            if network.scores is None or index < len(network.layers) - 1:
                values = np.where(values >= 0, 1, -1).astype(np.int8)
        else:
            high = np.where(layer.use_and, windows.min((4, 5)) >= 0, windows.max((4, 5)) > 0)
            values = np.where(high, 1, -1).astype(np.int8)
        seen.append(values)
    outputs = values.reshape(len(values), network.outputs)
    if network.scores is not None:
        outputs = network.scores.of(outputs)
    one_bit = network.scores is None and network.outputs == 1
    classes = (outputs[:, 0] > 0).astype(np.int64) if one_bit else outputs.argmax(1)
    return Result(outputs, classes, tuple(seen) if layers else ())
