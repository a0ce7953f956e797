import numpy as np
import pytest

from xnorforge.model import InputError
from xnorforge.model.training.augment import Augmentation


def changed(text, frame, count=300):
    frames = np.repeat(frame[None], count, 0)
    result = Augmentation.parse(text, frame.shape).apply(frames, np.random.default_rng(0))
    assert (result.shape, result.dtype) == (frames.shape, frames.dtype)
    return result


def dot(height, width, row, column):
    frame = np.zeros((height, width, 1), np.uint8)
    frame[row, column] = 255
    return frame


def test_shifts_are_whole_pixels_within_the_amount():
    result = changed("shift:2", dot(9, 12, 4, 5))
    _, rows, columns, _ = np.nonzero(result)
    assert len(rows) == 300 and set(result.flat) == {0, 255}
    assert (set(rows), set(columns)) == (set(range(2, 7)), set(range(3, 8)))


def test_a_flip_mirrors_left_and_right_and_keeps_channels():
    frame = np.arange(24.0).reshape(2, 4, 3)
    result = changed("flip", frame)
    mirrored = (result == frame[:, ::-1]).all((1, 2, 3))
    assert 0.4 < mirrored.mean() < 0.6 and (result[~mirrored] == frame).all()


def test_rotation_keeps_distances_in_a_frame_that_is_not_square():
    result = changed("rotate:90", dot(15, 31, 7, 20))[..., 0].astype(float)
    rows, columns = np.indices((15, 31))
    distances = (result * np.hypot(rows - 7, columns - 15)).sum((1, 2)) / result.sum((1, 2))
    assert np.abs(distances - 5).max() < 0.3
    assert np.ptp(result.sum(2).argmax(1)) >= 9


def test_a_warp_moves_points_by_about_its_amount():
    ramp = np.indices((28, 28))[1, ..., None].astype(np.float32)
    assert 0.8 < (changed("warp:1", ramp) - ramp).std() < 1.1


def test_nothing_is_changed_unless_named():
    assert not Augmentation.parse("", (1, 1, 5))


@pytest.mark.parametrize(
    ("text", "shape", "message"),
    [
        ("mirror", (8, 8, 1), "knows shift, flip"),
        ("shift:far", (8, 8, 1), "from 0 to 8, not 'far'"),
        ("scale:nan", (8, 8, 1), "from 0 to 0.9"),
        ("shift", (1, 1, 16), "these samples are flat"),
        ("rotate", (1, 16, 1), "cannot rotate"),
    ],
)
def test_bad_lists(text, shape, message):
    with pytest.raises(InputError, match=message):
        Augmentation.parse(text, shape)
