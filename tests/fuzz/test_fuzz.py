"""The first few cases of each target. `python -m tests.fuzz.run` goes on for minutes."""

from contextlib import suppress

import pytest

from deciban import DecibanError
from tests.fuzz.targets import TARGETS, damaged_file, good_files, use

FEWER_CASES = {"excel": 2, "training": 3, "model": 10, "messages": 3, "store": 5, "cells": 5}


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize("target", TARGETS)
def test_a_damaged_file_is_read_or_refused_quietly(target, tmp_path, capfd):
    use(target, tmp_path / "good", *good_files(target)[0])
    capfd.readouterr()
    for number in range(FEWER_CASES.get(target, 20)):
        with suppress(DecibanError):
            use(target, tmp_path / str(number), *damaged_file(target, number))
    assert not capfd.readouterr().err
