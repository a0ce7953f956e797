import pytest

from support import oversize


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("oversize")
    oversize.make_files(path)
    return path


@pytest.mark.parametrize("case", oversize.CASES)
def test_input_past_a_limit_is_refused_with_little_memory(folder, case):
    arguments, words = oversize.CASES[case]
    done = oversize.run_capped(arguments, folder)
    assert done.returncode == 2
    assert words in done.stderr.splitlines()[-1]
    assert not list(folder.glob("out*"))
