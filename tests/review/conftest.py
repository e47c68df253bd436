import pytest
from review_kit import write_survey


@pytest.fixture
def table(tmp_path):
    """`ranked.csv` of the eight folds of `review_kit.ROWS`."""
    return write_survey(tmp_path / "survey")
