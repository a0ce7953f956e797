"""Fixtures for every test."""

import json
from dataclasses import dataclass

import pytest

from xnorforge.cli.main import main


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def cli(capfd):
    """Run a command in this process: `cli("info", path, "--json").json`."""

    def run(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capfd.readouterr())

    return run
