import errno

import pytest

from xnorforge.cli.main import COMMANDS
from xnorforge.model import CheckError, InputError, Network, ToolError


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_and_json(cli, name):
    assert f"\n  {name} " in cli("--help").stdout
    shown = cli(name, "--help")
    assert shown.status == 0
    assert "--json" in shown.stdout


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (CheckError("timing failed"), 1, "error: timing failed\n"),
        (InputError("no [/bold] column \x1b[2J"), 2, "error: no [/bold] column \\x1b[2J\n"),
        (ToolError("yosys is missing"), 2, "error: yosys is missing\n"),
        (OSError(errno.ENOSPC, "No space left on device"), 2, "error: No space left on device;"),
        (OSError(errno.EROFS, "Read-only file system", "out/a"), 2, "error: out/a: Read-only"),
        (MemoryError(), 2, "error: out of memory"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_errors_become_one_message_and_a_status(cli, monkeypatch, error, status, message):
    def fail(path):
        raise error

    monkeypatch.setattr(Network, "load", fail)
    outcome = cli("info", "net.bnn", "--json")
    assert (outcome.status, outcome.stdout) == (status, "")
    assert outcome.stderr.startswith(message)
    assert outcome.stderr.count("\n") <= 1


@pytest.mark.parametrize("arguments", [["nonsense"], ["info"], ["info", "a", "--nonsense"]])
def test_bad_usage_exits_2(cli, arguments):
    outcome = cli(*arguments)
    assert (outcome.status, outcome.stdout) == (2, "")
    assert "Usage" in outcome.stderr
