import pytest

from deciban.tables import streams


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes, and return the path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Make a few lines a batch, so that small files cross many batches' borders."""
    monkeypatch.setattr(streams, "BLOCK_BYTES", 24)
