import pytest

from psrvet.training.images import gan, heads


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    """The paper's batches would make these tests many times slower, and no stricter."""
    monkeypatch.setattr(gan, "PAPER_BATCH", 16)
    monkeypatch.setattr(gan, "_BATCH_NORM_SAMPLE", 32)
    monkeypatch.setattr(heads, "CNN_BATCH", 16)
