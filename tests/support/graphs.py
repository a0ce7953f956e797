"""Small ONNX graphs written node by node, and QONNX's own executor as their reference."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from xnorforge.model import golden
from xnorforge.model.onnx_io import import_onnx

QONNX = "qonnx.custom_op.general"


class Chain:
    """`Chain(shape).then("Sign").dense(8)...`; nodes are named by operator and count: `Sign_0`."""

    def __init__(self, shape, *, seed=0, opset=13, domain=QONNX, batch="N"):
        self.shape, self.opset, self.domain, self.batch = tuple(shape), opset, domain, batch
        self.rng = np.random.default_rng(seed)
        self.nodes, self.constants, self.last = [], [], "x"

    def _name(self, operand):
        if isinstance(operand, str):
            return operand
        values = np.asarray(operand, np.int64 if isinstance(operand, list) else np.float32)
        self.constants.append(numpy_helper.from_array(values, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, op, *operands, outputs=1, **attributes):
        """Operands are names, lists (of int64) or anything else (float32)."""
        name = f"{op}_{sum(node.op_type == op for node in self.nodes)}"
        results = [f"{name}:{index}" for index in range(outputs)]
        domain = None if onnx.defs.has(op) else self.domain
        inputs = [self._name(operand) for operand in operands]
        self.nodes.append(helper.make_node(op, inputs, results, name, domain=domain, **attributes))
        return results[-1]

    def then(self, op, *operands, **attributes):
        self.last = self.node(op, self.last, *operands, **attributes)
        return self

    def signs(self, *shape):
        return self.rng.choice([-1.0, 1.0], shape)

    def bipolar(self, scale=1.0):
        return self.then("BipolarQuant", scale)

    def larq_sign(self):
        return self.then("Sign").then("Add", 0.1).then("Sign")

    def dense(self, inputs, neurons):
        return self.then("MatMul", self.signs(inputs, neurons))

    def conv(self, channels, neurons, kernel=3, **attributes):
        return self.then("Conv", self.signs(neurons, channels, kernel, kernel), **attributes)

    def norm(self, channels, spread=3.0):
        """A batch norm whose gains alternate in sign."""
        gain = self.rng.uniform(0.5, 2, channels) * (-1) ** np.arange(channels)
        offset, mean = self.rng.normal(0, 0.3, channels), self.rng.normal(0, spread / 3, channels)
        variance = self.rng.uniform(0.5, 2, channels) * spread**2
        return self.then("BatchNormalization", gain, offset, mean, variance)

    def model(self, batch=None):
        shape = [batch or self.batch, *self.shape]
        graph = helper.make_graph(
            self.nodes,
            "test",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
            [helper.make_empty_tensor_value_info(self.last)],
            self.constants,
        )
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(self.domain, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def run(self, inputs):
        return run_qonnx(self.model(), inputs)

    def convert(self, input_range=(-1, 1), **options):
        return import_onnx(self.model(), input_range=input_range, **options)

    def check(self, *, channels_first=True, count=200, input_range=(-1, 1), **options):
        """Import, and require the reference's classes or bits on random bytes."""
        result = self.convert(input_range, **options)
        network, rng = result.network, np.random.default_rng(1)
        planes = channels_first and len(self.shape) > 1
        given = rng.integers(0, 256, (count, *self.shape), np.uint8)
        raw = np.moveaxis(given, 1, -1) if planes else given
        low, high = input_range
        x = (raw / 255 * (high - low) + low - options.get("mean", 0)) / options.get("std", 1)
        wanted = self.run(np.moveaxis(x, -1, 1) if planes else x)
        ours = golden.run(network, raw)
        if network.scores is None:
            wanted = np.moveaxis(wanted, 1, -1) if planes else wanted
            wanted = np.where(wanted > wanted.min(), 1, -1).reshape(count, -1)
            np.testing.assert_array_equal(ours.outputs, wanted)
        else:
            wanted = wanted.reshape(count, -1)
            wanted = wanted[:, 0] if wanted.dtype.kind == "i" else wanted.argmax(1)
            np.testing.assert_array_equal(ours.classes, wanted)
        assert len(np.unique(wanted)) > 1, "the test's graph gives one answer only"
        assert result.mismatches == 0
        return result


def run_qonnx(model, inputs):
    """Run a batch: QONNX's operators by the `qonnx` package, the rest by ONNX Runtime."""
    import onnxruntime
    from qonnx.custom_op.registry import getCustomOp

    graph = model.graph
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    values[next(i.name for i in graph.input if i.name not in values)] = inputs.astype(np.float32)
    opsets = [opset for opset in model.opset_import if not opset.domain]
    for node in graph.node:
        if node.domain:
            known = onnx.NodeProto()
            known.CopyFrom(node)
            known.domain = QONNX
            getCustomOp(known).execute_node(values, graph)
            values[node.output[0]] = values[node.output[0]].astype(np.float32)
            continue
        feed = {name: np.asarray(values[name]) for name in node.input if name}
        part = helper.make_graph(
            [node],
            "part",
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(v.dtype), None)
                for name, v in feed.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in node.output],
        )
        part = helper.make_model(part, opset_imports=opsets, ir_version=8).SerializeToString()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        results = onnxruntime.InferenceSession(part, options).run(None, feed)
        values.update(zip(node.output, results, strict=True))
    return values[graph.output[0].name]
