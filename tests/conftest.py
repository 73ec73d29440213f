import json
import os
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from deciban.cli.app import run

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def unavailable(reason):
    """Skip a test whose data or program is absent, except in CI, where that is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets with reference answers."""
    folder = os.environ.get("DECIBAN_DATA", "")
    if not folder or not Path(folder).is_dir():
        unavailable("DECIBAN_DATA does not name the folder of reference data sets")
    return Path(folder).resolve()


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capfd):
    """Run a deciban command in this process."""

    def run_command(*arguments):
        capfd.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capfd.readouterr())

    return run_command
