"""The converted network gives PyTorch's bits, on the cases where converters go wrong."""

import numpy as np
import pytest
import torch
from torch import nn

from xnorforge.model import InputCoding, InputError, golden
from xnorforge.model.training import (
    BatchNormSign,
    BinaryConv2d,
    BinaryLinear,
    ClassScores,
    MaxPool,
    Sign,
    calibrate,
    count_mismatches,
    to_network,
    to_tensor,
)


def bits(*shape):
    return InputCoding.uniform(shape, [0.5])


def filled(module, **values):
    with torch.no_grad():
        for name, value in values.items():
            getattr(module, name).copy_(torch.as_tensor(value))
    return module


def every_sum(fan_in):
    """Row `k` has `k` ones, so against weights of +1 it sums to `2k - fan_in`."""
    return np.tri(fan_in + 1, fan_in, -1)


def outputs(model, coding, raw):
    """The golden model's outputs, once they have been found equal to PyTorch's."""
    network = to_network(model.eval(), coding)
    assert count_mismatches(model, network, raw) == 0
    return golden.run(network, raw).outputs


def counter(fan_in, norm):
    return nn.Sequential(filled(BinaryLinear(fan_in, len(norm.weight)), weight=1.0), norm)


@pytest.mark.parametrize("training", [False, True])
def test_zero_weights_and_tied_votes_are_plus_one(training):
    layer = filled(BinaryLinear(4, 1), weight=[[0.0, -0.0, 1e-30, -1e-30]])
    model, coding = nn.Sequential(nn.Flatten(), layer, Sign(4)), bits(1, 1, 4)
    raw = [[1, 1, 0, 1], [0, 0, 0, 1], [1, 0, 0, 1]]  # sums of 0, -4 and -2
    assert to_network(model, coding).layers[0].matrix.tolist() == [[1, 1, 1, -1]]
    assert model.train(training)(to_tensor(coding, raw)).flatten().tolist() == [1, -1, -1]
    assert outputs(model, coding, raw).flatten().tolist() == [1, -1, -1]


def test_negative_zero_and_tiny_gains_with_sums_on_the_threshold():
    norm = filled(BatchNormSign(5), weight=[-1, 0, 1e-12, 1, 0], running_mean=2.0)
    filled(norm, bias=[0, 0, 0, 0, -1e-30])
    model = nn.Sequential(nn.Flatten(), counter(4, norm))
    assert outputs(model, bits(1, 1, 4), every_sum(4)).T.tolist() == [
        [1, 1, 1, 1, -1],  # at sums of -4, -2, 0, 2 and 4
        [1, 1, 1, 1, 1],
        [-1, -1, -1, 1, 1],
        [-1, -1, -1, 1, 1],
        [-1, -1, -1, -1, -1],
    ]


@pytest.mark.parametrize(("eps", "spread"), [(1e-5, 30.0), (1e-3, 0.0)])
def test_edges_within_an_ulp_of_a_sum(eps, spread):
    random, count = np.random.default_rng(0), 600
    mean, gain = random.normal(0, 9, count), random.normal(0, 1, count)
    variance, edge = random.random(count) * spread, random.integers(-30, 31, count) * 2
    bias = -((edge - mean) / np.sqrt(variance + eps) * gain)
    bias = np.nextafter(bias, bias + random.integers(-1, 2, count))
    norm = BatchNormSign(count, eps).double()
    filled(norm, running_mean=mean, running_var=variance, weight=gain, bias=bias)
    got = outputs(nn.Sequential(nn.Flatten(), counter(64, norm)), bits(1, 1, 64), every_sum(64))
    on_edge = got[(edge + 64) // 2, np.arange(count)]
    assert 0.2 < (on_edge < 0).mean() < 0.5  # the rounding decides, in both directions


@pytest.mark.parametrize("fan_in", [63, 64, 255, 256])
def test_always_on_and_always_off_keep_thresholds_in_range(fan_in):
    norm = filled(BatchNormSign(4), weight=[1, 1, -1, -1], bias=[1e6, -1e6, 1e6, -1e6])
    model, coding = nn.Sequential(nn.Flatten(), counter(fan_in, norm)), bits(1, 1, fan_in)
    assert (outputs(model, coding, every_sum(fan_in)) == [1, -1, 1, -1]).all()
    thresholds = to_network(model, coding).layers[0].thresholds
    assert thresholds.flatten().tolist() == [-fan_in, fan_in + 1] * 2


@pytest.mark.parametrize(
    ("pool_first", "use_and", "inverted"), [(True, True, [-1, 1]), (False, False, [1, 1])]
)
def test_a_pool_before_a_negative_gain_is_an_and(pool_first, use_and, inverted):
    parts = [nn.MaxPool2d(2), filled(BatchNormSign(2), weight=[1, -1])]
    copy = filled(BinaryConv2d(1, 2, 1), weight=1.0)
    model, coding = nn.Sequential(copy, *(parts if pool_first else parts[::-1])), bits(2, 2, 1)
    assert to_network(model, coding).layers[1].use_and.tolist() == [False, use_and]
    got = outputs(model, coding, np.array([[[1, 0], [0, 0]], [[0, 0], [0, 0]]]))
    assert got.T.tolist() == [[1, -1], inverted]


def test_padding_adds_zeros_not_minus_ones():
    norm = filled(BatchNormSign(3), running_mean=[4, 6, 9])
    model = nn.Sequential(filled(BinaryConv2d(1, 3, 3, padding=1), weight=1.0), norm)
    passed = (outputs(model, bits(3, 3, 1), np.ones((1, 3, 3))).reshape(3, 3, 3) > 0).sum(2)
    assert passed.tolist() == [[1, 2, 1], [2, 3, 2], [1, 2, 1]]


def test_flattening_goes_from_channel_order_to_pixel_order():
    picks = filled(BinaryLinear(60, 60), weight=torch.eye(60) * 2 - 1)
    model = nn.Sequential(nn.Flatten(), picks, ClassScores(60, 60))
    raw = np.eye(60).reshape(60, 4, 5, 3)
    expected = [c * 20 + row * 5 + column for row, column, c in np.ndindex(4, 5, 3)]
    assert outputs(model, bits(4, 5, 3), raw).argmax(1).tolist() == expected


def test_scores_are_sums_and_a_whole_bias_and_ties_go_to_the_first():
    scores = filled(ClassScores(3, 2), bias=[-0.4, 1.6, 2.4])
    model = nn.Sequential(nn.Flatten(), filled(BinaryLinear(2, 3), weight=1.0), scores)
    assert outputs(model, bits(1, 1, 2), [[1, 1]]).tolist() == [[2, 4, 4]]
    network = to_network(model, bits(1, 1, 2))
    assert network.scores.table is None
    assert golden.run(network, [[1, 1]]).classes == model(torch.ones(1, 2)).argmax(1).numpy() == 1


def test_sums_too_large_for_float32_stay_exact():
    layer = filled(BinaryLinear(99, 1, bits=8), weight=1.0)
    model = nn.Sequential(nn.Flatten(), layer, ClassScores(1, 99))
    coding = InputCoding.uniform((1, 1, 99), np.arange(1, 2**16))
    assert outputs(model, coding, np.full((1, 99), 65535)).item() == 99 * 127 * 65535


@pytest.mark.parametrize("seed", range(24))
def test_random_convolutional_models(seed):
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)

    def sizes(low, high, count=2):
        return random.integers(low, high + 1, count).tolist()

    steps = 2 ** int(random.integers(1, 9))
    coding = InputCoding.uniform((7, 9, 2), np.arange(1, steps) / steps, signed=seed % 2)
    raw = random.random((64, 7, 9, 2))
    first = BinaryConv2d(2, 5, sizes(1, 3), sizes(1, 2), sizes(0, 2, 4), bits=seed % 8 + 1)
    block = [MaxPool(sizes(2, 3), sizes(1, 2), sizes(0, 1, 4)), BatchNormSign(5)]
    second = [BinaryConv2d(5, 4, 3, padding=1), nn.MaxPool2d(2, padding=1), BatchNormSign(4)]
    body = nn.Sequential(first, *block[:: -1 if seed % 3 else 1], *second, nn.Flatten())
    width = body(to_tensor(coding, raw)).shape[1]
    model = nn.Sequential(body, nn.Dropout(), BinaryLinear(width, 3), ClassScores(3, width))
    for norm in (block[1], second[2]):
        filled(norm, weight=torch.randn(len(norm.bias)), bias=torch.randn(len(norm.bias)) / 4)
    calibrate(model, [to_tensor(coding, raw)])
    assert len(np.unique(outputs(model, coding, raw), axis=0)) > 1


def test_the_comparison_can_fail():
    model = nn.Sequential(nn.Flatten(), filled(BinaryLinear(3, 1), weight=1.0), Sign()).eval()
    network = to_network(model, bits(1, 1, 3))
    filled(model[1], weight=[[-1, 1, 1]])
    assert count_mismatches(model, network, every_sum(3)) == 1


class Skip(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


@pytest.mark.parametrize(
    ("modules", "message"),
    [
        ([BinaryLinear(4, 2), nn.ReLU()], r"module 1 \(ReLU\)"),
        ([Skip(BinaryLinear(4, 4), Sign())], r"module 0 \(Skip\)"),
        ([BinaryLinear(4, 2), BinaryLinear(2, 2)], "put BatchNormSign or Sign before it"),
        ([BinaryLinear(4, 2)], "ends in bare sums"),
        ([BinaryLinear(5, 2), Sign()], "takes 5 inputs, but is given 1x1x4"),
        ([BinaryLinear(4, 2), Sign(), Sign()], "must follow a BinaryLinear"),
        ([filled(BinaryLinear(4, 2), weight=torch.nan), Sign()], "diverged"),
        ([BinaryLinear(4, 2), filled(BatchNormSign(2), bias=torch.inf)], "diverged"),
        ([BinaryConv2d(4, 2, 1), nn.MaxPool2d(1, ceil_mode=True)], "ceil_mode"),
    ],
)
def test_what_cannot_be_converted_is_named(modules, message):
    with pytest.raises(InputError, match=message):
        to_network(nn.Sequential(*modules), bits(1, 1, 4))
