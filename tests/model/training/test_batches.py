import numpy as np
import pytest
import torch

from xnorforge.model import InputCoding
from xnorforge.model.training.batches import Batches


def batches_of(raw, coding, rows):
    return Batches(raw, np.arange(len(raw)), rows, coding, torch.device("cpu"))


def test_an_epoch_serves_each_training_row_once_with_its_label():
    raw, rows = np.arange(200).reshape(-1, 1, 1, 1), np.arange(0, 194, 2)
    batches = batches_of(raw, InputCoding.uniform((1, 1, 1), np.arange(1, 256)), rows)
    served = list(batches.shuffled(32, np.random.default_rng(0)))
    assert [len(y) for _, y in served] == [33, 32, 32] and batches.count(32) == 3
    assert all((x.flatten() == y).all() for x, y in served)
    assert sorted(torch.cat([y for _, y in served]).tolist()) == rows.tolist()


@pytest.mark.parametrize(("steps", "signed"), [(1, False), (127, False), (255, True)])
def test_dropout_sets_its_share_to_the_lowest_level(steps, signed):
    coding = InputCoding.uniform((4, 5, 2), np.zeros(steps), signed=signed)
    batches = batches_of(np.ones((100, 4, 5, 2)), coding, np.arange(100))
    ((x, _),) = batches.shuffled(100, np.random.default_rng(0), dropout=0.25)
    assert x.unique().tolist() == [coding.levels.low, coding.levels.high]
    assert (x == coding.levels.low).float().mean() == pytest.approx(0.25, abs=0.03)
    assert (batches.coded == coding.levels.high).all()
