from pathlib import Path

import pytest

import deciban as db

EXAMPLES = Path(__file__).parents[2] / "examples"
TEXTS = ["cheap meds now", "cheap pills", "meeting now", "project meeting notes"]
LABELS = ["spam", "spam", "ham", "ham"]


@pytest.fixture(scope="session")
def examples():
    return EXAMPLES


@pytest.fixture
def spam(tmp_path):
    """The textbook filter, for which "cheap meds now" is spam with probability 6/7."""
    db.Classifier(kind="multinomial").fit(TEXTS, LABELS).save(tmp_path / "spam.deciban")
    return tmp_path / "spam.deciban"


@pytest.fixture(scope="session")
def tickets(tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "tickets.deciban"
    db.Classifier(min_accuracy=0.8).fit(db.LabelledFile(EXAMPLES / "tickets.csv", label="team")).save(path)
    return path
