"""Our spelling of QONNX's operators against the `qonnx` package, on and around every edge."""

import numpy as np
import pytest

from support.graphs import Chain
from xnorforge.model.onnx_io.graph import parse
from xnorforge.model.onnx_io.lowering import lower
from xnorforge.model.onnx_io.runtime import Session

QUARTERS = np.arange(-40, 41, dtype=np.float32) / 4
EDGES = np.concatenate([np.nextafter(QUARTERS, -99), QUARTERS, np.nextafter(QUARTERS, 99), [-0.0]])
MODES = ["ROUND", "half_even", "CEIL", "FLOOR", "UP", "DOWN", "HALF_UP", "HALF_DOWN"]


def assert_same(chain, x):
    graph, x = parse(chain.model()), x.astype(np.float32)
    (node,) = graph.nodes
    spelling = lower(node, [x, *(graph.constants[name] for name in node.proto.input[1:])])
    protos = [part.proto for part in spelling.nodes]
    session = Session(protos, {"x": x.dtype}, [chain.last], 9, spelling.constants)
    np.testing.assert_array_equal(session({"x": x})[chain.last], chain.run(x))


def test_bipolar_quant():
    assert_same(Chain([len(EDGES)]).bipolar(0.1), EDGES[None])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("bits", "signed", "narrow"),
    [(1, 1, 1), (1, 0, 0), (2, 1, 1), (3, 0, 1), (4, 1, 0), (32, 1, 0)],
)
def test_int_quant(mode, bits, signed, narrow):
    settings = {"signed": signed, "narrow": narrow, "rounding_mode": mode}
    assert_same(Chain([len(EDGES)]).then("Quant", 0.5, 1.0, bits, **settings), EDGES[None])


@pytest.mark.parametrize("steps", [1, 2, 3, 4, 255])
@pytest.mark.parametrize(
    ("shape", "layout"),
    [((3,), ""), ((3, 3), ""), ((3, 3, 3), ""), ((3, 3, 3), "NCHW"), ((3, 3, 3), "NHWC")],
)
def test_multi_threshold_counts_unsorted_and_repeated_thresholds(steps, shape, layout):
    chain = Chain(shape)
    thresholds = chain.rng.choice(QUARTERS, (3, steps))
    chain.then(
        "MultiThreshold",
        thresholds,
        out_dtype="INT9",
        out_scale=2.0,
        out_bias=-1.0,
        data_layout=layout,
    )
    assert_same(chain, chain.rng.choice(EDGES, (300, *shape)))


def test_xnor_popcount():
    chain = Chain([9])
    chain.then("XnorPopcountMatMul", chain.signs(9, 4) > 0)
    assert_same(chain, chain.signs(20, 9) > 0)
