"""Brevitas' own networks, through the installed Brevitas, against PyTorch."""

import numpy as np
import pytest

from support.data import shared_data
from support.manual import examples
from xnorforge.model import CheckError, golden
from xnorforge.model.onnx_io import import_brevitas, import_onnx

pytestmark = pytest.mark.filterwarnings("ignore")


def prepared(make, shape):
    """A module whose batch norms fit the data and have some negative gains, and 1,000 inputs."""
    import torch

    torch.manual_seed(0)
    module = make()
    raw = np.random.default_rng(0).integers(0, 256, (1000, *shape[1:], shape[0]), np.uint8)
    x = torch.tensor(raw).permute(0, 3, 1, 2).contiguous() / 255
    with torch.no_grad():
        for part in module.modules():
            if isinstance(part, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d):
                part.momentum = 1.0
                part.weight.normal_(0.3, 1)
                part.bias.normal_(0, 0.3)
        module.train()(x[:32])
        classes = torch.cat([module.eval()(batch).argmax(1) for batch in x.split(50)])
    return module, raw, classes.numpy()


def tfc():
    from brevitas_examples.bnn_pynq.models.FC import FC

    return FC(10, 1, 1, 1, 1, [64, 64, 64])


def cnv():
    from brevitas_examples.bnn_pynq.models.CNV import CNV

    return CNV(10, 1, 1, 8, 3)


def stock_quantisers():
    from brevitas import nn as quant_nn
    from brevitas import quant
    from torch import nn

    binary = {"weight_quant": quant.SignedBinaryWeightPerTensorConst, "bias": True}
    return nn.Sequential(
        quant_nn.QuantIdentity(bit_width=8, return_quant_tensor=True),
        quant_nn.QuantConv2d(
            3, 8, 3, padding=1, bias_quant=quant.Int32Bias, weight_scaling_per_output_channel=True
        ),
        nn.MaxPool2d(3, 2, ceil_mode=True),
        nn.BatchNorm2d(8),
        quant_nn.QuantIdentity(quant.SignedBinaryActPerTensorConst),
        quant_nn.QuantConv2d(8, 12, 3, stride=2, padding=1, weight_bit_width=2),
        nn.BatchNorm2d(12),
        quant_nn.QuantIdentity(quant.SignedBinaryActPerTensorConst),
        nn.Flatten(),
        quant_nn.QuantLinear(108, 10, **binary),
        nn.BatchNorm1d(10),
    )


@pytest.mark.parametrize(
    ("make", "shape"), [(tfc, (1, 28, 28)), (cnv, (3, 32, 32)), (stock_quantisers, (3, 12, 12))]
)
def test_classes_equal_pytorch(make, shape):
    module, raw, classes = prepared(make, shape)
    result = import_brevitas(module.train(), shape, input_range=(0, 1))
    assert (result.differences, module.training) == ((), True)
    assert len(set(classes)) > 5
    np.testing.assert_array_equal(golden.run(result.network, raw).classes, classes)


def test_an_export_that_differs_from_its_module_fails():
    import torch

    module, _, _ = prepared(tfc, (1, 28, 28))
    module.register_forward_hook(lambda _, __, out: out if torch.jit.is_tracing() else -out)
    with pytest.raises(CheckError, match="the exporter has changed the network"):
        import_brevitas(module, (1, 28, 28), input_range=(0, 1))


def test_the_manuals_example(tmp_path, monkeypatch):
    (tmp_path / "LFCW1A1.onnx").symlink_to(shared_data("models/LFCW1A1.onnx"))
    (tmp_path / "mnist").symlink_to(shared_data("mnist"))
    monkeypatch.chdir(tmp_path)
    names = {"module": prepared(cnv, (3, 32, 32))[0]}
    exec(examples("import")[0], names)
    assert import_onnx("network.onnx").network == names["network"]
