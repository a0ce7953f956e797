"""FINN's topologies with seeded random weights, and Xilinx's trained TFC."""

import numpy as np

from xnorforge.model import Conv, InputCoding, Network, Pool, Scores

from ._shared import outside_data

TOPOLOGIES = {
    "TFC": [64, 64, 64, 10],
    "SFC": [256, 256, 256, 10],
    "LFC": [1024, 1024, 1024, 10],
    "CNV": [(64, 3), (64, 3), "pool", (128, 3), (128, 3), "pool", (256, 3), (256, 3), 512, 512, 10],
}


def dense_network(width: int) -> Network:
    return make_network("dense", [width, width, width, 10])


def make_network(name: str, specs: list | None = None) -> Network:
    rng = np.random.default_rng(0)
    if name == "CNV":
        coding = InputCoding.uniform((32, 32, 3), np.arange(1, 256), raw_range=(0, 255))
    else:
        coding = InputCoding.uniform((1, 1, 784), 128, raw_range=(0, 255))
    layers, shape = [], coding.shape
    for spec in specs or TOPOLOGIES[name]:
        if spec == "pool":
            layer = Pool((2, 2), (2, 2), np.zeros(shape[2], bool))
        else:
            neurons, size = spec if isinstance(spec, tuple) else (spec, shape[0])
            weights = rng.choice([-1, 1], (neurons, size, size, shape[2]))
            mean = 128 * weights.sum((1, 2, 3)) if name == "CNV" and not layers else 0
            layer = Conv(weights, (mean + rng.integers(-3, 4, neurons))[:, None])
        layers.append(layer)
        shape = layer.output_shape(shape)
    return Network(coding, tuple(layers), Scores())


def majority_layer(inputs: int, neurons: int) -> Network:
    weights = np.random.default_rng(0).choice([-1, 1], (neurons, inputs))
    coding = InputCoding.uniform((1, 1, inputs), 128, raw_range=(0, 255))
    return Network(coding, (Conv.dense(weights),))


def xilinx_tfc() -> Network:
    from xnorforge.model.onnx_io import import_onnx

    return import_onnx(outside_data("models/TFC_1W1A.onnx"), input_range=(0, 1)).network
