import io
import shutil

import pytest

from deciban.mail import SpamFilter
from tests.mail.examples import HAM, SPAM


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test may reach the store of whoever runs it."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.delenv("DECIBAN_MAIL_STORE", raising=False)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A filter that has learnt the examples, for tests that change nothing."""
    mail = SpamFilter(tmp_path_factory.mktemp("trained"))
    mail.learn(spam=SPAM, ham=HAM)
    return mail


@pytest.fixture
def mail(trained, tmp_path):
    """A copy of it, to change."""
    return SpamFilter(shutil.copytree(trained.store, tmp_path / "store"))


@pytest.fixture
def pipe(monkeypatch):
    """Put bytes on standard input."""
    return lambda raw: monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(raw))))
