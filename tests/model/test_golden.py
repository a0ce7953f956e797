import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from support import reference
from support.networks import conv, make_network, pool, random_network, random_samples
from xnorforge.model import Conv, InputCoding, InputError, Network, Pool, Scores, golden
from xnorforge.model.golden import program


@pytest.fixture(params=["cells", "words"])
def either_layout(request, monkeypatch):
    """The CPU picks one layout of the weights, but any CPU can run both."""
    monkeypatch.setattr(program, "cpu_has", lambda feature: request.param == "words")


def check(network, raw, **options):
    expected = reference.run(network, raw)
    whole = golden.run(network, raw, layers=True, **options)
    for found, wanted in zip(whole.layers, expected.layers, strict=True):
        np.testing.assert_array_equal(found, wanted)
    for result in (whole, golden.run(network, raw, **options)):
        np.testing.assert_array_equal(result.outputs, expected.outputs)
        np.testing.assert_array_equal(result.classes, expected.classes)
        assert result.outputs.dtype == (np.int8 if network.scores is None else np.int32)


def on_bits(shape, *layers, scores=None):
    return Network(InputCoding.uniform(shape, 1), layers, scores)


def bits(*rows):
    return np.array(rows, np.uint8)


@pytest.mark.parametrize("seed", range(120))
@pytest.mark.usefixtures("either_layout")
def test_random_networks_equal_the_reference(seed):
    network = random_network(seed, width=150)
    check(network, random_samples(network, (1, 3, 4, 71)[seed // 4 % 4], seed))


@pytest.mark.parametrize("size", [1, 3, 9, 31, 32, 33, 63, 64, 65, 251, 252, 253, 255, 256, 593])
@pytest.mark.parametrize("pruned", [0, 0.4])
@pytest.mark.usefixtures("either_layout")
def test_sizes_around_cells_lanes_and_byte_counters(size, pruned):
    network = make_network(size, [size, 129, 62], pruned=pruned)
    check(network, random_samples(network, 9))


@pytest.mark.parametrize("channels", [5, 33, 64, 70, 131])
@pytest.mark.parametrize("pad_value", [-1, 0, 1])
@pytest.mark.usefixtures("either_layout")
def test_convolutions_and_pools_on_many_channels(channels, pad_value):
    padded = conv(channels, 3, padding=1, pad_value=pad_value)
    layers = [padded, pool(2, 1, padding=1), padded, pool(2)]
    network = make_network((3, 4, channels), layers, end="bits", pruned=0.3 * (channels == 70))
    check(network, random_samples(network, 5))


@pytest.mark.parametrize("fan_in", [63, 64, 255, 256, 16380, 16381, 16384, 70001])
@pytest.mark.parametrize("zeros", [0, 1])
@pytest.mark.usefixtures("either_layout")
def test_extreme_sums_and_thresholds(fan_in, zeros):
    weights = np.ones((8, fan_in))
    weights[:, :zeros] = 0
    top = fan_in - zeros
    thresholds = [-(10**6), -top, 1 - top, top, top + 1, 10**6, 2**30, -(2**30)]
    network = on_bits((1, 1, fan_in), Conv.dense(weights, thresholds))
    outputs = golden.run(network, bits([0] * fan_in, [1] * fan_in).repeat(3, 0)).outputs
    assert outputs[:3].tolist() == [[1, 1, -1, -1, -1, -1, -1, 1]] * 3
    assert outputs[3:].tolist() == [[1, 1, 1, 1, -1, -1, -1, 1]] * 3


def test_a_tie_gives_plus_one_and_a_lone_bit_is_its_class():
    network = on_bits((1, 1, 4), Conv.dense([[1, 1, -1, -1]]))
    result = golden.run(network, bits([1, 1, 1, 1], [1, 0, 1, 0], [0, 1, 1, 1]))
    assert result.outputs.tolist() == [[1], [1], [-1]]
    assert result.classes.tolist() == [1, 1, 0]


def test_zero_padding_sums_to_4_6_and_9():
    thresholds = np.arange(1, 11)[:, None]
    network = on_bits((3, 3, 1), Conv(np.ones((10, 3, 3, 1)), thresholds, padding=(1, 1, 1, 1)))
    reached = golden.run(network, bits([1] * 9), layers=True).layers[0][0] > 0
    assert reached.sum(2).tolist() == [[4, 6, 4], [6, 9, 6], [4, 6, 4]]


def test_uneven_padding_with_stride_2():
    layer = Conv(np.ones((10, 3, 3, 1)), np.arange(1, 11)[:, None], (2, 2), (0, 1, 0, 1))
    reached = golden.run(on_bits((4, 4, 1), layer), bits([1] * 16), layers=True).layers[0][0] > 0
    assert reached.sum(2).tolist() == [[9, 6], [6, 4]]


def test_pools_take_or_or_and_and_ignore_padding():
    network = on_bits((1, 3, 2), Pool((1, 2), (1, 2), [False, True], (0, 0, 0, 1)))
    outputs = golden.run(network, bits([1, 1, 0, 0, 0, 1])).outputs
    assert outputs.tolist() == [[1, -1, -1, 1]]


def test_a_pool_drops_the_last_row_of_7():
    image = np.zeros((1, 7, 7, 1), np.uint8)
    image[:, 6] = image[:, :, 6] = 1
    result = golden.run(on_bits((7, 7, 1), Pool((2, 2), (2, 2), [False])), image)
    assert result.outputs.tolist() == [[-1] * 9]


def test_flattening_goes_by_height_width_channel():
    copy = Conv(2 * np.eye(3).reshape(3, 1, 1, 3) - 1, [[3]] * 3)
    detectors = Conv.dense(2 * np.eye(60) - 1, input_shape=(4, 5, 3))
    images = np.zeros((1, 4, 5, 3), np.uint8)
    images[0, 2, 1, 2] = 1
    for layers in ([detectors], [copy, detectors]):
        result = golden.run(on_bits((4, 5, 3), *layers, scores=Scores()), images)
        assert result.classes.tolist() == [2 * 15 + 1 * 3 + 2]


def test_tied_scores_give_the_lowest_class():
    layer = Conv.dense([[-1, -1], [1, 1], [1, 1]], [0, 1, 1])
    result = golden.run(on_bits((1, 1, 2), layer, scores=Scores()), bits([1, 1]))
    assert (result.outputs.tolist(), result.classes.tolist()) == ([[-2, 1, 1]], [1])


def test_a_score_table_decides_the_class_and_layers_keep_the_excess():
    scores = Scores([[0, 0, 5], [9, 0, 7]], table_start=-1)
    network = on_bits((1, 1, 1), Conv.dense([[1], [-1]]), scores=scores)
    result = golden.run(network, bits([1]), layers=True)
    assert (result.outputs.tolist(), result.classes.tolist()) == ([[5, 9]], [1])
    assert result.layers[0].ravel().tolist() == [1, -1]


@pytest.mark.parametrize(("signed", "low", "high"), [(False, 0, 65535), (True, -32768, 32767)])
def test_the_ends_of_16_bit_inputs_and_8_bit_weights(signed, low, high):
    coding = InputCoding.uniform((1, 1, 3), np.arange(1, 65536), signed=signed)
    network = Network(coding, [Conv.dense([[-128, -128, 127]])], Scores())
    outputs = golden.run(network, [[0, 0, 65535], [65535, 65535, 0]]).outputs
    assert outputs.tolist() == [[-256 * low + 127 * high], [-256 * high + 127 * low]]


def test_multi_bit_weights_on_one_bit_inputs():
    network = make_network((4, 5, 3), [conv(70, 2, padding=1), 5], weight_bits=5)
    check(network, random_samples(network, 6))


@pytest.mark.parametrize("dtype", [bool, "u1", "i1", ">i2", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("sources", [[0], [0, 0]])
@pytest.mark.parametrize("steps", [1, 3])
def test_every_raw_type_meets_thresholds_exactly(dtype, sources, steps):
    # As float32, 0.1 is just above the threshold 0.1, and 0.7 just below 0.7.
    values = [-np.inf, -3, -0.0, 0.1, 0.7, 1, 1.5, 2, 127, 255, 1e300, np.inf]
    with np.errstate(all="ignore"):
        raw = np.array(values).astype(dtype)[:, None]
    for start in range(len(values) - steps + 1):
        coding = InputCoding((1, 1, 1), sources, [values[start : start + steps]] * len(sources))
        check(Network(coding, [Conv.dense([[1] * len(sources)])], Scores()), raw)


def test_strided_and_read_only_batches():
    network = make_network((3, 4, 2), [9, 4])
    raw = random_samples(network, 20)
    raw.setflags(write=False)
    for batch in (raw, raw[::-2], np.asfortranarray(raw), raw.reshape(20, -1)[::3]):
        check(network, batch)


def test_an_empty_batch():
    for end in ("table", "bits"):
        result = golden.run(make_network(5, [3, 2], end=end), np.empty((0, 5)), layers=True)
        assert (result.outputs.shape, result.classes.shape) == ((0, 2), (0,))


@pytest.mark.parametrize("seed", range(12))
def test_coded_samples_give_the_same(seed):
    network = random_network(seed)
    raw = random_samples(network, 5)
    found = golden.run_coded(network, network.coding.encode(raw)).outputs
    np.testing.assert_array_equal(found, reference.run(network, raw).outputs)


def test_bad_batches_are_refused():
    network = make_network(4, [2])
    golden.run(network, bits([1, 2, 3, 4]))
    with pytest.raises(InputError, match="shape"):
        golden.run(network, bits([1, 2], [3, 4]))
    with pytest.raises(InputError, match="NaN"):
        golden.run(network, [[1, 2, np.nan, 4]])
    with pytest.raises(InputError, match="from -1 to 1 in steps of 2"):
        golden.run_coded(network, [[0, 1, 1, 0]])
    with pytest.raises(InputError, match="threads"):
        golden.run(network, bits([1, 2, 3, 4]), threads=0)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64])
def test_threads_share_a_batch_and_callers_share_a_network(dtype):
    network = make_network((6, 6, 8), [conv(20, 3), pool(2), 7])
    raw = random_samples(network, 4099).astype(dtype)
    expected = reference.run(network, raw).outputs
    with ThreadPoolExecutor(4) as callers:
        for result in callers.map(lambda n: golden.run(network, raw, threads=n), [1, 2, 3, 7]):
            np.testing.assert_array_equal(result.outputs, expected)


def test_a_prepared_network_is_freed():
    network = make_network(4, [2])
    golden.run(network, bits([1, 2, 3, 4]))
    key = id(network)
    assert key in golden._models
    del network
    gc.collect()
    assert key not in golden._models


ELSEWHERE = """
import os
from support import reference
from support.networks import random_network, random_samples
from xnorforge.model import golden

for seed in range(24):
    network = random_network(seed)
    raw = random_samples(network, 9)
    assert (golden.run(network, raw).outputs == reference.run(network, raw).outputs).all()
raw = random_samples(network, 40000)
expected = golden.run(network, raw, threads=2).outputs
if os.fork() == 0:
    os._exit(int((golden.run(network, raw, threads=2).outputs != expected).any()))
assert os.wait()[1] == 0
"""


def test_without_avx2_or_any_cache_and_after_a_fork():
    environment = {
        "NUMBA_CPU_NAME": "generic",
        # This locator serves only zip files, which leaves numba nowhere to keep its cache.
        "NUMBA_CACHE_LOCATOR_CLASSES": "ZipCacheLocator",
        "PYTHONPATH": str(Path(__file__).parents[1]),
    }
    command = [sys.executable, "-c", ELSEWHERE]
    subprocess.run(command, env=os.environ | environment, check=True, timeout=600)
