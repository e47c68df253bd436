from dataclasses import replace

import numpy as np
import pytest

from psrvet.errors import ModelError
from psrvet.models import load_model, save_model
from psrvet.models.file import load_companion


def companion_path(path):
    return path.with_name(f"{path.name}.private")


@pytest.fixture
def path(tmp_path):
    save_model(load_model(), tmp_path / "mine.psrvet")
    return tmp_path / "mine.psrvet"


def test_companion_is_private_even_where_a_public_one_stood(path):
    for _ in range(2):
        save_model(replace(load_model(), private={"views": np.arange(3)}), path)
        assert companion_path(path).stat().st_mode & 0o777 == 0o600
        companion_path(path).chmod(0o644)
    assert {k: v.tolist() for k, v in load_companion(load_model(path)).items()} == {
        "views": [0, 1, 2]
    }


def test_missing_companion_or_another_models_is_none(path):
    assert load_companion(load_model(path)) is None
    save_model(replace(load_model(), threshold=9.0, private={"views": np.arange(3)}), path)
    save_model(load_model(), path)
    assert companion_path(path).exists()
    assert load_companion(load_model(path)) is None


def test_damaged_companion_is_named(path):
    companion_path(path).write_bytes(b"PK\3\4")
    with pytest.raises(ModelError, match=r"mine\.psrvet\.private: is damaged"):
        load_companion(load_model(path))
