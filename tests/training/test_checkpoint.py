import numpy as np
import pytest
import torch
from torch import nn

from psrvet.errors import TrainingError, UsageError
from psrvet.training.checkpoint import Checkpoint, choose_device, digest


def run(path, stop, settings=None):
    torch.manual_seed(0)
    net = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.Conv2d(4, 2, 3))
    net.to(memory_format=torch.channels_last)
    adam = torch.optim.Adam(net.parameters(), fused=True)
    rng = np.random.default_rng(1)
    parts = {"net": net, "adam": adam, "rng": rng}
    checkpoint = Checkpoint(path, settings or {"widths": (3, 4)}, parts)
    for step in range(checkpoint.resume(), stop):
        adam.zero_grad()
        net(rng.normal() * torch.randn(5, 3, 8, 8)).square().mean().backward()
        adam.step()
        checkpoint.notes.setdefault("steps", []).append(step)
        checkpoint.save(step + 1)
    return net.state_dict(), checkpoint.notes


def test_a_resumed_run_ends_exactly_where_an_unbroken_one_does(tmp_path):
    run(tmp_path / "run", 3)
    resumed, notes = run(tmp_path / "run", 6)
    torch.testing.assert_close(resumed, run(None, 6)[0], rtol=0, atol=0)
    assert notes == {"steps": [0, 1, 2, 3, 4, 5]}


def test_a_checkpoint_of_other_data_is_refused_and_kept(tmp_path):
    run(tmp_path / "run", 1, {"data": digest(np.zeros(3))})
    before = (tmp_path / "run").read_bytes()
    with pytest.raises(TrainingError, match="other data"):
        run(tmp_path / "run", 2, {"data": digest(np.ones(3))})
    assert (tmp_path / "run").read_bytes() == before


def test_a_damaged_or_newer_checkpoint_is_named(tmp_path):
    path = tmp_path / "run"
    run(path, 1)
    whole = path.read_bytes()
    path.write_bytes(whole[:-50])
    with pytest.raises(TrainingError, match="run: not a usable checkpoint"):
        run(path, 2)
    path.write_bytes(whole.replace(b'format_version\\": 1', b'format_version\\": 9'))
    with pytest.raises(TrainingError, match="newer psrvet"):
        run(path, 2)


@pytest.mark.parametrize("name", ["cuda:99", "tpu", "cuda:x"])
def test_a_device_that_is_not_there_is_refused(name):
    with pytest.raises(UsageError, match=name):
        choose_device(name)
